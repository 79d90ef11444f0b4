package recorder;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import recorder.Catalogue.Emit;
import recorder.Recording.Input;

/** The open cases of session windows, over one input or a cogroup's two. */
record SessionCases(int gap, int grace, Emit emit) implements OpenCases {
    private record Session(String key, long start, long end) {
        Session merge(Session other) {
            return new Session(key, Math.min(start, other.start), Math.max(end, other.end));
        }
    }

    @Override
    public boolean enteredBy(List<Input> earlier, Input next) {
        List<Session> sessions = new ArrayList<>();
        Map<String, Long> clocks = new HashMap<>();
        for (Input record : OpenCases.keyed(earlier, next)) {
            if (apply(record, sessions, clocks)) {
                return true;
            }
        }
        return false;
    }

    /** Merges a record into the sessions, and reports whether that is an open case. */
    private boolean apply(Input record, List<Session> sessions, Map<String, Long> clocks) {
        long t = record.ts();
        long ownLastOpenEnd = clocks.merge(record.topic(), t, Math::max) - grace - gap;
        long lastOpenEnd = clocks.values().stream().reduce(t, Math::max) - grace - gap;
        List<Session> near = sessions.stream()
                .filter(s -> s.key().equals(record.key()) && s.end() >= t - gap && s.start() <= t + gap)
                .toList();
        Session merged = near.stream().reduce(new Session(record.key(), t, t), Session::merge);
        boolean late = merged.end() < lastOpenEnd;
        if (!late) {
            sessions.removeAll(near);
            sessions.add(merged);
        }

        boolean mergesWithClosing = near.stream().anyMatch(s -> s.end() <= lastOpenEnd);
        boolean lateByOtherInput = late && merged.end() >= ownLastOpenEnd;
        boolean releasedEarly = emit == Emit.SUPPRESS && sessions.stream().anyMatch(s -> s.end() == lastOpenEnd);
        boolean equalEnds = emit == Emit.FINAL && sessions.stream().filter(s -> s.end() == merged.end()).count() > 1;
        return mergesWithClosing || lateByOtherInput || releasedEarly || equalEnds;
    }
}
