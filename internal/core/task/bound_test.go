package task_test

import (
	"testing"
	"time"

	"github.com/freshet-go/freshet/internal/core/task"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/stream"
	"github.com/freshet-go/freshet/window"
)

func TestABoundedRunEndsAfterItsLastUnmatchedRecordHasFoundAPartner(t *testing.T) {
	right := wire.TopicPartition{Topic: "table"}
	config := configure(t, func(b *stream.Builder) {
		keepLeft := func(left string, _ *string) string { return left }
		b.Stream("in", texts).LeftJoin(b.Stream("table", texts), keepLeft, window.Around(time.Second, time.Second), "join").To("out")
	})
	config.Bound = &task.Bound{Ends: map[wire.TopicPartition]int64{in: 1, right: 1}, CloseWindows: true}
	running := open(t, config)
	running.Add(batch(in, 0, 1, "k=left@0"))
	running.Add(batch(right, 0, 1, "k=right@2"))
	wantOutput(t, running, 0, "left")
	commit(t, running)
	if !running.Finished() {
		t.Error("the task has not finished")
	}
}

func TestABoundedRunAsksAtOnceForTheCommitThatReleasesItsLastResults(t *testing.T) {
	config := configure(t, func(b *stream.Builder) { b.Table("in", texts, "rows").EmitLatest().ToStream().To("out") })
	config.Bound = &task.Bound{Ends: map[wire.TopicPartition]int64{in: 1}, CloseWindows: true}
	running := open(t, config)
	if running.AwaitsLastCommit() {
		t.Error("it asks with its input unread")
	}
	running.Add(batch(in, 0, 1, "k=v@0"))
	wantOutput(t, running, 0)
	if !running.AwaitsLastCommit() {
		t.Error("it leaves its result to the next regular commit")
	}
}
