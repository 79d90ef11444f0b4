package expression_test

import (
	"errors"
	"math"
	"os/exec"
	"strings"
	"testing"
	"uuid"

	"github.com/freshet-go/freshet/partitioner"
	"github.com/freshet-go/freshet/partitioner/expression"
	"github.com/freshet-go/freshet/record"
)

type parcel struct {
	Region string
	Weight int
	Serial uint64
	ID     uuid.UUID
	Extra  map[string]any
}

type parcelRecord = record.Record[string, parcel]

func TestAKeyExpressionSeesKeyValueAndHeaders(t *testing.T) {
	full := parcelRecord{Key: "k", Value: parcel{Region: "eu", Weight: 7, Extra: map[string]any{"dock": "d4"}}, Headers: record.Headers{
		{Key: "tenant", Value: []byte("old")}, {Key: "tenant", Value: []byte("acme")}, {Key: "null"}, {Key: "empty", Value: []byte{}},
	}}
	bare := parcelRecord{NoKey: true, NoValue: true}
	const none = "(no key)"
	for _, c := range []struct {
		source string
		rec    parcelRecord
		want   string
	}{
		{`key`, full, "k"},
		{`upper(key) + value.Region`, full, "Keu"},
		{`headers.tenant`, full, "acme"},
		{`headers["tenant"] + "/" + string(value.Weight)`, full, "acme/7"},
		{`headers.tenant == "acme" ? key : value.Region`, full, "k"},
		{`value.Extra.dock`, full, "d4"},
		{`headers.empty`, full, ""},
		{`headers.null`, full, none},
		{`headers.missing`, full, none},
		{`headers.missing ?? value.Region`, full, "eu"},
		{`key`, bare, none},
		{`value?.Region`, bare, none},
		{`value?.Region ?? key ?? "nowhere"`, bare, "nowhere"},
	} {
		keyOf, err := expression.Key[string, parcel, string](c.source)
		if err != nil {
			t.Error(err)
			continue
		}
		got, found, err := keyOf(c.rec)
		if !found {
			got = none
		}
		if got != c.want || err != nil {
			t.Errorf("%s = %q, %v; want %q", c.source, got, err, c.want)
		}
	}
}

func TestMistakesAreRefusedWhenCompiled(t *testing.T) {
	for source, want := range map[string]string{
		``: "unexpected token", `key +`: "unexpected token", `payload`: "unknown name", `value.Regoin`: "Regoin",
		`value.Weight`: "gives int, where string", `value`: "where string", `key + 1`: "mismatched types",
	} {
		if _, err := expression.Key[string, parcel, string](source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("key expression %q: got %v, want an error with %q", source, err, want)
		}
	}
	for source, want := range map[string]string{`key`: "gives string", `hashCode / 2`: "gives float64", `value`: "unknown name"} {
		if _, err := expression.Partition[string](source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("partition expression %q: got %v, want an error with %q", source, err, want)
		}
	}
}

func TestWhatOnlyARecordCanShowFailsThatRecord(t *testing.T) {
	big := parcelRecord{Value: parcel{Weight: math.MaxInt32 + 1, Serial: math.MaxInt32 + 1, Extra: map[string]any{"dock": "d4"}}}
	for _, c := range []struct {
		source string
		rec    parcelRecord
		want   string
	}{
		{`value.Weight`, big, "out of range"},
		{`value.Serial`, big, "out of range"},
		{`value.Extra.dock`, big, "gave string"},
		{`value.Weight`, parcelRecord{NoValue: true}, "value.Weight"},
		{`1 % value.Weight`, parcelRecord{}, "divide by zero"},
		{`nil`, big, partitioner.ErrNoPartitionKey.Error()},
	} {
		s := partitioner.Selector[string, parcel, int32]{KeyExpression: must(expression.Key[string, parcel, int32](c.source))}
		if err := s.Partitions("t", c.rec, 12).Err(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", c.source, err, c.want)
		}
	}
	if _, err := must(expression.Partition[string](`key == "" ? nil : 1`))(""); err == nil {
		t.Error("nil was taken for a partition")
	}
}

func partitionBy[P partitioner.JavaKey](t *testing.T, key, partition string, value parcel) int32 {
	t.Helper()
	s := partitioner.Selector[string, parcel, P]{KeyExpression: must(expression.Key[string, parcel, P](key))}
	if partition != "" {
		s.PartitionExpression = must(expression.Partition[P](partition))
	}
	choice := s.Partitions("t", parcelRecord{Value: value}, 12)
	if choice.Err() != nil {
		t.Fatal(choice.Err())
	}
	return choice.AppendTo(nil)[0]
}

func TestExpressionsPlaceAsSpringDoes(t *testing.T) {
	id := uuid.MustParse("123e4567-e89b-12d3-a456-426614174000")
	for name, c := range map[string]struct{ got, want int32 }{
		"String":           {partitionBy[string](t, `value.Region`, "", parcel{Region: "hello"}), 10},
		"Integer":          {partitionBy[int32](t, `value.Weight`, "", parcel{Weight: -7}), 7},
		"Long":             {partitionBy[int64](t, `value.Weight`, "", parcel{Weight: -7}), 6},
		"UUID":             {partitionBy[uuid.UUID](t, `value.ID`, "", parcel{ID: id}), 6},
		"past the count":   {partitionBy[int32](t, `value.Weight`, `key + 9`, parcel{Weight: 20}), 5},
		"negative":         {partitionBy[int32](t, `value.Weight`, `-key`, parcel{Weight: 7}), 7},
		"the least of all": {partitionBy[string](t, `value.Region`, `hashCode`, parcel{Region: "polygenelubricants"}), 8},
	} {
		if c.got != c.want {
			t.Errorf("%s: partition %d, want %d", name, c.got, c.want)
		}
	}
}

func TestOnlyThisPackageLinksExpr(t *testing.T) {
	links := func(packages ...string) bool {
		out, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...).Output()
		if exit, failed := errors.AsType[*exec.ExitError](err); failed {
			t.Fatalf("go list: %s", exit.Stderr)
		} else if err != nil {
			t.Fatal(err)
		}
		return strings.Contains(string(out), "github.com/expr-lang/expr")
	}
	if !links(".") || links("../../stream/...", "../../engine", "../../affinity", "..") {
		t.Error("expr must be linked by this package, and by none of stream, engine, affinity and partitioner")
	}
}
