// Package demotest runs an example's program in a test.
package demotest

import (
	"os"
	"strings"
	"testing"

	"github.com/freshet-go/freshet/examples/internal/demo"
)

// Prints runs example to its end, on $FRESHET_BROKERS or an embedded broker,
// and checks that its output has each of these texts.
func Prints(t *testing.T, example demo.Example, texts ...string) {
	t.Helper()
	var out strings.Builder
	if err := demo.Run(t.Context(), os.Getenv("FRESHET_BROKERS"), &out, example); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	for _, text := range texts {
		if !strings.Contains(out.String(), text) {
			t.Errorf("%q is not in:\n%s", text, &out)
		}
	}
}
