package stream_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freshet-go/freshet/record"
	"github.com/freshet-go/freshet/stream"
)

func TestADeleteSurvivesAValueMappingWithoutCallingIt(t *testing.T) {
	r := start(t, config{}, func(b *stream.Builder) {
		b.Stream("in", asTexts).MapValues(func(v string) string { return v[:1] }).ToTable("rows").ToStream().To("out")
	})
	r.pipe("k=1", "k=-")
	r.want("out", "k=1", "k=-")
	if _, found, err := r.Store[string, string]("rows").Get("k"); found || err != nil {
		t.Errorf("found: %v, %v", found, err)
	}
}

func TestAFilterLeaksNoDeletes(t *testing.T) {
	r := start(t, config{}, func(b *stream.Builder) {
		in := b.Stream("in", asTexts)
		in.Filter(func(k, _ string) bool { return k == "mine" }).To("out")
		in.FilterKeys(func(k string) bool { return k == "mine" }).To("keys")
	})
	r.pipe("mine=1", "theirs=1", "mine=-", "theirs=-")
	r.want("out", "mine=1")
	r.want("keys", "mine=1", "mine=-")
	r.wantDropped(record.DropNoValue, 2)
}

func TestAKeylessRecordNeverReachesAStore(t *testing.T) {
	r := start(t, config{}, func(b *stream.Builder) { b.Stream("in", asTexts).GroupByKey().Reduce(concatenate, "all") })
	r.pipe("-=5", "=6", "k=")
	r.want("test-all-changelog", "=6", "k=")
	r.wantDropped(record.DropNoKey, 1)
}

func TestARecordStaysKeylessUntilAKeyIsSet(t *testing.T) {
	r := start(t, config{}, func(b *stream.Builder) {
		upper := b.Stream("in", asTexts).MapValues(strings.ToUpper)
		upper.To("out")
		upper.SelectKey(func(k, _ string) string { return k }).To("keyed")
	})
	r.pipe("-=v")
	r.want("out", "-=V")
	r.want("keyed", "=V")
}

func TestNullableReadsAndWritesTombstones(t *testing.T) {
	r := start(t, config{}, func(b *stream.Builder) {
		flipped := b.Stream("in", asTexts).Nullable().MapValues(func(v *string) *string {
			if v == nil {
				return new("was deleted")
			}
			return nil
		})
		flipped.To("out")
		stream.FromNullable(flipped).To("plain")
	})
	r.pipe("a=1", "b=-")
	r.want("out", "a=-", "b=was deleted")
	r.want("plain", "a=-", "b=was deleted")
}

func TestKeylessRecordsSpreadAndEmptyKeysDoNot(t *testing.T) {
	r := start(t, config{Partitions: 6, TopicPartitions: map[string]int32{"in": 1}}, func(b *stream.Builder) { b.Stream("in", asTexts).To("out") })
	for range 60 {
		r.pipe("-=v", "=v")
	}
	keyless, empty := map[int32]int{}, map[int32]int{}
	for _, each := range r.read("out") {
		map[bool]map[int32]int{true: keyless, false: empty}[each.NoKey][each.Partition]++
	}
	if got, want := fmt.Sprint(keyless, empty), "map[0:10 1:10 2:10 3:10 4:10 5:10] map[3:60]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
