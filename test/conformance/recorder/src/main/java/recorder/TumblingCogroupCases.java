package recorder;

import java.util.List;
import recorder.Recording.Input;

/** The open case of a tumbling cogroup: a record that is late by the other input's clock alone. */
record TumblingCogroupCases(int size, int grace) implements OpenCases {
    @Override
    public boolean enteredBy(List<Input> earlier, Input next) {
        long closes = next.ts() / size * size + size + grace;
        long ownClock = OpenCases.clock(earlier.stream().filter(r -> r.topic().equals(next.topic())));
        return ownClock < closes && closes <= OpenCases.clock(earlier.stream());
    }
}
