package recorder;

import java.util.List;
import java.util.stream.Stream;
import recorder.Recording.Input;
import recorder.Recording.Step;

/**
 * The cases in which Kafka Streams loses or repeats a result, or in which its output depends on the kind of
 * store. Generated scripts keep clear of them, so that any correct implementation matches the recording.
 */
interface OpenCases {
    OpenCases NONE = (earlier, next) -> false;

    /** Reports whether the next record may lead into an open case. */
    boolean enteredBy(List<Input> earlier, Input next);

    /** Reports whether the last step's output shows an open case that its input did not foretell. */
    default boolean shownBy(List<Step> steps) {
        return false;
    }

    /** The greatest timestamp among the records. */
    static long clock(Stream<Input> records) {
        return records.mapToLong(Input::ts).max().orElse(0);
    }

    /** The records that a windowed operator sees, ending with the next one. */
    static List<Input> keyed(List<Input> earlier, Input next) {
        return Stream.concat(earlier.stream(), Stream.of(next)).filter(r -> r.key() != null).toList();
    }
}
