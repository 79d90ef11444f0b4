package recorder;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_NULL;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.utils.internals.AppInfoParser;

/** One run of one topology, and its file format. A script is a recording whose outputs are ignored. */
record Recording(Header header, List<Step> steps) {
    private static final int FORMAT = 1;
    private static final ObjectMapper JSON = new ObjectMapper();

    record Header(int format, String topology, String kafka, long seed) {
        static Header of(String topology, long seed) {
            return new Header(FORMAT, topology, AppInfoParser.getVersion(), seed);
        }
    }

    /** An input record or an advance of the wall clock, and what it wrote. */
    record Step(@JsonInclude(NON_NULL) Input in, @JsonInclude(NON_NULL) Long advance, List<Output> out) {}

    record Input(String topic, String key, String value, long ts) {}

    record Output(
            String topic,
            String key,
            @JsonInclude(NON_NULL) Long start,
            @JsonInclude(NON_NULL) Long end,
            String value,
            long ts) {}

    static Recording read(Path file) throws IOException {
        Header header = null;
        List<Step> steps = new ArrayList<>();
        int number = 0;
        for (String line : Files.readAllLines(file)) {
            String where = file + ":" + ++number + ": ";
            try {
                if (header == null) {
                    header = JSON.readValue(line, Header.class);
                } else if (!line.isBlank()) {
                    Step step = JSON.readValue(line, Step.class);
                    if ((step.in() == null) == (step.advance() == null)) {
                        throw new IOException(where + "a step needs either \"in\" or \"advance\"");
                    }
                    steps.add(step);
                }
            } catch (JsonProcessingException e) {
                throw new IOException(where + e.getOriginalMessage(), e);
            }
        }
        if (header == null || header.format() != FORMAT) {
            throw new IOException(file + ":1: expected a header with \"format\":" + FORMAT);
        }
        return new Recording(header, steps);
    }

    String text() {
        StringBuilder text = new StringBuilder(json(header)).append('\n');
        steps.forEach(step -> text.append(json(step)).append('\n'));
        return text.toString();
    }

    static String json(Object value) {
        try {
            return JSON.writeValueAsString(value);
        } catch (JsonProcessingException e) {
            throw new UncheckedIOException(e);
        }
    }
}
