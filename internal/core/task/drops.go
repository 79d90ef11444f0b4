package task

import (
	"math/bits"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/record"
)

// DropSite says where records were dropped, and why.
type DropSite struct {
	Node   *graph.Node
	Reason record.DropReason
	wire.TopicPartition
	// Kept is as in operator.DropKey.
	Kept bool
}

// Drops counts those of one DropSite.
type Drops struct {
	Records int64
	// Offset is that of the input record of the last one, or -1.
	Offset int64
}

// dropAdvice has the reasons for which records are lost unasked.
var dropAdvice = map[record.DropReason]string{
	record.DropLate:   "records came after their window had closed: lengthen its grace, or keep them with Late",
	record.DropFuture: "records came from beyond their source's future limit: keep them with Future",
	record.DropNoKey:  "records with no key reached an operator that needs one: give them one with SelectKey",
}

// reportDrops needs the reporter's lock.
func (t *Task) reportDrops() {
	for key, drops := range t.env.Dropped {
		site := DropSite{t.nodeOf(key.Op), key.Reason, wire.TopicPartition{Topic: key.Topic, Partition: key.Partition}, key.Kept}
		offset := drops.Offset
		if key.Topic == "" {
			site.TopicPartition, offset = t.partitionOf(site.Node.Sources()[0].TopicIn(t.config.Plan.Application)), -1
		}
		t.config.Reporter.addDrops(site, Drops{drops.Records, offset})
	}
	t.env.ForgetDrops()
}

// addDrops logs an operator's first losses, and again each time that they have doubled. It needs mu held.
func (r *Reporter) addDrops(site DropSite, more Drops) {
	if more.Records == 0 {
		return
	}
	r.stats.Dropped[site.Reason] += more.Records
	r.stats.Drops[site] = Drops{r.stats.Drops[site].Records + more.Records, more.Offset}
	advice := dropAdvice[site.Reason]
	if advice == "" || site.Kept {
		return
	}
	operator := DropSite{Node: site.Node, Reason: site.Reason}
	before := r.lost[operator]
	r.lost[operator] += uint64(more.Records)
	if bits.Len64(r.lost[operator]) > bits.Len64(before) {
		r.queue(advice, "dropped", r.lost[operator], "operator", site.Node.Label(), "topic", site.Topic, "partition", site.Partition, "offset", more.Offset)
	}
}
