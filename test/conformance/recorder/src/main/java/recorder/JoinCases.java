package recorder;

import java.util.List;
import recorder.Recording.Input;
import recorder.Recording.Step;

/** The open cases of a join between the streams "left" and "right". */
record JoinCases(Kind kind, int before, int after, int grace) implements OpenCases {
    enum Kind { INNER, LEFT, OUTER }

    /** A partner that has expired by the join's clock, but not clearly by its own store's. */
    @Override
    public boolean enteredBy(List<Input> earlier, Input next) {
        long retention = before + after + grace;
        List<Input> otherSide = earlier.stream().filter(r -> r.key() != null && isLeft(r) != isLeft(next)).toList();
        long storeExpiry = OpenCases.clock(otherSide.stream()) - retention;
        long joinExpiry = Math.max(OpenCases.clock(earlier.stream()), next.ts()) - retention;
        return otherSide.stream()
                .filter(r -> r.key().equals(next.key()) && r.ts() <= lastPartner(next) && next.ts() <= lastPartner(r))
                .anyMatch(partner -> storeExpiry <= partner.ts() && partner.ts() <= joinExpiry);
    }

    /** An unmatched result that is overdue, or that came out within its grace. */
    @Override
    public boolean shownBy(List<Step> steps) {
        long clock = OpenCases.clock(steps.stream().map(Step::in));
        List<String> results = steps.stream().flatMap(step -> step.out().stream()).map(Recording.Output::value).toList();
        return steps.stream().map(Step::in).filter(r -> r.key() != null && isPreserved(r)).anyMatch(r -> {
            if (lastPartner(r) + grace < clock) {
                return results.stream().noneMatch(result -> List.of(result.split("&")).contains(r.value()));
            }
            return results.contains(isLeft(r) ? Functions.pair(r.value(), null) : Functions.pair(null, r.value()));
        });
    }

    /** The greatest timestamp that a partner of the record can have. */
    private long lastPartner(Input record) {
        return record.ts() + (isLeft(record) ? after : before);
    }

    private boolean isPreserved(Input record) {
        return kind == Kind.OUTER || kind == Kind.LEFT && isLeft(record);
    }

    private static boolean isLeft(Input record) {
        return record.topic().equals("left");
    }
}
