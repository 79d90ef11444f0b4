package recorder;

import java.util.List;
import recorder.Catalogue.Emit;
import recorder.Recording.Input;

/** The open cases of sliding windows. */
record SlidingCases(int difference, int grace, Emit emit) implements OpenCases {
    @Override
    public boolean enteredBy(List<Input> earlier, Input next) {
        if (next.key() == null) {
            return false;
        }
        List<Input> records = OpenCases.keyed(earlier, next);
        long t = next.ts();
        long lastOpenEnd = OpenCases.clock(records.stream()) - grace;
        List<Long> sameKey = records.stream().filter(r -> r.key().equals(next.key())).map(Input::ts).toList();

        // Only some of these go missing from a later window, but which ones depends on the records to come.
        boolean partlyLate = t < lastOpenEnd && t + 1 + difference >= lastOpenEnd;
        boolean emittedTwice = sameKey.contains(t - difference - 1);
        boolean neighbourExpiring = t == lastOpenEnd && sameKey.contains(t - difference);
        boolean releasedEarly = emit == Emit.SUPPRESS
                && records.stream().anyMatch(r -> r.ts() == lastOpenEnd || r.ts() + 1 + difference == lastOpenEnd);
        return t < difference || partlyLate || emittedTwice || neighbourExpiring || releasedEarly;
    }
}
