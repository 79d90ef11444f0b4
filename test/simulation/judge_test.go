//go:build !quick

package simulation

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	kafkacluster "github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/engine"
	"github.com/freshet-go/freshet/processor"
)

var errProgress = errors.New("progress")

// commitTime is more than the longest commit interval and a commit take together.
const commitTime = 1500 * time.Millisecond

// judge objects to the way that a process has ended, unless the documentation and the history allow it.
func (r *run) judge(p *process) {
	if p.err == nil {
		r.judgeStop(p)
		return
	}
	cause := r.justify(p)
	if cause == "" {
		r.object(fmt.Errorf("%w: nothing justifies the error of %s: %w", errProgress, p.name, p.err))
		return
	}
	r.occurred["Run ends: "+cause] = true
	r.disturbed = true
}

// judgeStop holds a process that nothing has harmed to what is promised: a stop that waits for one step.
func (r *run) judgeStop(p *process) {
	if p.stoppedAt.IsZero() {
		r.object(fmt.Errorf("%w: %s has ended unasked, with no error", errProgress, p.name))
	}
	if took := p.endedAt.Sub(p.stoppedAt); r.isCalm() && took > commitTime+r.composition.longestStep {
		r.object(fmt.Errorf("%w: %s took %v to stop, and no step takes over %v", errProgress, p.name, took, r.composition.longestStep))
	}
}

// judgeRunning holds a process to what is promised: steady commits, and no abort unless something has harmed it.
func (r *run) judgeRunning(p *process) {
	// Under Fail, a failure after a change in place costs an abort.
	if r.isCalm() && r.plan.Settings.Policy != failPolicy && p.app.Stats().Aborts > 0 {
		r.object(fmt.Errorf("%w: %s has aborted a transaction, with no fault to cause that", errProgress, p.name))
	}
	if of, work := p.uncommitted.most(r.plan.Settings.Workers); work > commitTime+r.composition.longestStep+r.composition.workAhead {
		r.object(fmt.Errorf("%w: %s has worked on %v for %v with no commit, and no step takes over %v", errProgress, p.name, of, work, r.composition.longestStep))
	}
}

// isCalm reports whether nothing has happened that may cost a transaction.
func (r *run) isCalm() bool {
	return !r.disturbed && r.composition.longestStep < r.plan.Settings.Transaction/4
}

// justify returns the documented error that a process has ended with, if the history allows it. It then does what the documentation advises.
func (r *run) justify(p *process) string {
	recordErr, blamesRecord := errors.AsType[*processor.RecordError](p.err)
	switch {
	case blamesRecord && r.plan.Settings.Policy == failPolicy && !p.release.skips && r.isPlannedFailure(recordErr):
		r.fleet.release.skips = true
		return "RecordError"
	case errors.Is(p.err, engine.ErrStuck) && time.Duration(p.longestHang.Load()) >= callbackTimeout:
		return "ErrStuck"
	case errors.Is(p.err, engine.ErrStuck) && r.hasProcessor() && time.Duration(p.allHangs.Load()) >= callbackTimeout && !countsForwarding(p.err):
		return "ErrStuck" // one callback may have made several slow calls to its stores
	case errors.Is(p.err, engine.ErrStuck) && r.mayOutlastByForwarding(p):
		r.fleet.release.patient = true
		return "ErrStuck"
	case isUnreachable(p.err) && !p.hasRun && r.plan.has(cutOff, freeze, dropRequests, answerLate):
		return "ErrUnreachable"
	case strings.Contains(p.err.Error(), "tasks had not stopped") && r.wasHeldUp(p):
		return "tasks had not stopped"
	case errors.Is(p.err, engine.ErrFenced) && r.network.deliveredLate.Load() > 0 && r.fleet.started > len(r.fleet.seats):
		return "ErrFenced" // by its predecessor's late request
	case errors.Is(p.err, engine.ErrIncompatible) && (r.composition.refusable || r.doubtsPlacement(p.err)) && r.plan.has(rollOut, redeploy):
		r.fleet.release.edited = !p.release.edited
		return "ErrIncompatible"
	case errors.Is(p.err, engine.ErrIncompatible) && r.composition.addsRepartition && r.followsFromAddedRepartition(p):
		r.fleet.release.edited = !p.release.edited
		return "ErrIncompatible"
	case isStillRunning(p.err) && p.release.renamed:
		return "an old instance is still in the group"
	}
	return ""
}

// followsFromAddedRepartition reports whether a process was refused for one of two documented reasons. To the old version,
// the new one's repartition is one that it removes. And a topic that was made to match an input's partitions no longer meets that input.
func (r *run) followsFromAddedRepartition(p *process) bool {
	if !p.release.edited {
		return strings.Contains(p.err.Error(), `topic "app-edited`) && strings.Contains(p.err.Error(), "it holds records that")
	}
	return slices.Contains(r.composition.used, "StreamMatching") && strings.Contains(p.err.Error(), "placed for the old count")
}

// mayOutlastByForwarding goes by the rule that a processor's time includes that of what it forwards to.
func (r *run) mayOutlastByForwarding(p *process) bool {
	const requests = 100 * time.Millisecond // a sink may have to ask the brokers about its topic
	longest := r.composition.longestStep + time.Duration(p.allHangs.Load()) + requests
	return countsForwarding(p.err) && (longest >= callbackTimeout && !p.release.patient || r.plan.has(slowDown))
}

func countsForwarding(err error) bool {
	return strings.Contains(err.Error(), "all that it forwards to")
}

func (r *run) hasProcessor() bool {
	return slices.Contains(r.composition.used, "Process") || slices.Contains(r.composition.used, "ProcessValues")
}

// doubtsPlacement reports whether an edit was refused as a processor's few keys fit another hash by chance.
func (r *run) doubtsPlacement(err error) bool {
	for line := range strings.Lines(err.Error()) {
		if !processorsPlacement.MatchString(line) {
			return false
		}
	}
	return true
}

var processorsPlacement = regexp.MustCompile(`store "(renamed-)?(timers|waiting|counts)\d+[^"]*": its keys are placed by`)

// wasHeldUp reports whether a fault may have delayed a process's stop. One's effects can outlast it by a few timeouts.
func (r *run) wasHeldUp(p *process) bool {
	const shutdownTimeout = 10 * time.Second
	s := r.plan.Settings
	aftermath := s.Session + s.Transaction + 2*s.Request
	troubledUntil := time.Unix(0, r.troubled.until.Load())
	isSlow := r.composition.longestStep+time.Duration(p.longestHang.Load()) > shutdownTimeout/2
	return isSlow || r.disturbed && p.endedAt.Sub(troubledUntil) < shutdownTimeout+aftermath
}

func (r *run) isPlannedFailure(err *processor.RecordError) bool {
	return strings.Contains(err.Error(), errCallback.Error()) || r.plan.Input.Undecodable && strings.Contains(err.Error(), "decod")
}

func isUnreachable(err error) bool { return errors.Is(err, kafkacluster.ErrUnreachable) }

func isStillRunning(err error) bool {
	return strings.Contains(err.Error(), "wait out their session timeout")
}

// isRefusedRescale reports whether an error is one of Rescale's documented refusals, for state that the topology has.
func (r *run) isRefusedRescale(err error) bool {
	uses := func(operator string) bool { return slices.Contains(r.composition.used, operator) }
	says := func(text string) bool {
		return errors.Is(err, engine.ErrIncompatible) && strings.Contains(err.Error(), text)
	}
	doubtsKeys := says("its records' keys") || says("keys are those of its records") || says("nothing says where its entries belong")
	return doubtsKeys && r.hasProcessor() || says("in the middle of emitting") && uses("KeepAfterClose")
}
