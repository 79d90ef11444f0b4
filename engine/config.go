package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"runtime"
	"slices"
	"time"

	"github.com/IBM/sarama" //nolint:depguard // for the escape hatch

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/kafka"
)

// Config configures an App. Only ApplicationID and Brokers are required; the
// zero value of every other field is its default.
type Config struct {
	// ApplicationID is shared by all instances of an application. It names their
	// consumer group, and starts the names of internal topics and transactional ids.
	ApplicationID string
	// Brokers are bootstrap addresses, as host:port.
	Brokers []string
	// Connection holds TLS, SASL and compression settings.
	Connection cluster.Connection
	// Guarantee defaults to ExactlyOnce.
	Guarantee Guarantee
	// OutOfRange says what happens when an input no longer holds its committed
	// offset. By default Run fails. An input that has never been read starts
	// at its beginning, unless its source has a starting point.
	OutOfRange OutOfRange
	// StrictPlacement ends the run when a key that reaches a join or a store is not
	// on the partition where its source's partitioner puts it, instead of warning. It
	// also refuses a store that processors share whose inputs are not placed alike.
	StrictPlacement bool
	// StrictUpgrades refuses to start after these edits, which by default only log a warning:
	//   - a store has another name, with no RenameStore
	//   - a Reorder or a Suppress is gone, with no DropStore
	//   - of a table and its aggregate, only one starts empty
	//   - records that wait in a repartition topic are of another type
	StrictUpgrades bool
	// ReplicationFactor is that of the internal topics created. It defaults to the brokers'.
	ReplicationFactor int16

	// StateDir holds local state, in a subdirectory named after the application.
	// Each instance needs its own. By default instances take numbered directories
	// under "freshet" in the user's cache directory.
	StateDir string
	// Workers is the number of goroutines that run tasks, each with its own
	// transactions. It defaults to GOMAXPROCS.
	Workers int
	// Memory bounds the instance's buffers and caches.
	Memory Memory

	// Standbys is the number of other instances that keep a copy of each task's
	// state, to take over without a restore. Give all instances the same.
	Standbys int
	// AcceptableLag is how many changelog records an instance may have left to
	// read for a task to move to it. It defaults to 10,000.
	AcceptableLag int64
	// InstanceID makes the instance a static member: when it stops, its tasks wait
	// for it until the session times out, unless it was in a rebalance. No two
	// live instances may share one.
	InstanceID string
	// Affinity, if set, places tasks by hashing instead of by load.
	Affinity *Affinity
	// Static, if set, fixes this instance's partitions, and nothing rebalances.
	Static *Static
	// QueryURL is where the other instances reach this one's QueryHandler, such
	// as "http://10.0.0.5:8080/state/".
	QueryURL string

	// CommitInterval is the time between commits, and so about the delay
	// before exactly-once output can be read. By default it is 100 ms, and 1 s
	// while there is a backlog.
	CommitInterval time.Duration
	// SessionTimeout is how long the group waits for a silent instance before its
	// tasks move. It defaults to 10 s.
	SessionTimeout time.Duration
	// TransactionTimeout is how long a transaction may stay open, and so how long
	// a dead instance's can hold up readers. It defaults to 10 s.
	TransactionTimeout time.Duration
	// CallbackTimeout is how long one callback may run before Run gives up with ErrStuck.
	// A processor's callback includes those that it forwards to. A concurrent
	// call's time counts from the end of its context. It defaults to 5 minutes.
	CallbackTimeout time.Duration
	// ShutdownTimeout is how long a stopping instance waits for its last commit.
	// It defaults to 10 s.
	ShutdownTimeout time.Duration

	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Clock is the wall clock of back-off, punctuation and idle timeouts. It must
	// be safe for concurrent use, and defaults to time.Now.
	Clock func() time.Time
	// OnState is called at each change of state, in order. It must return quickly.
	OnState func(State)
	// OnRestore is called as the restore of a store's partition starts, advances
	// and ends. It must be safe for concurrent use and return quickly.
	OnRestore func(RestoreProgress)
	// Sarama adjusts the client's settings last, for what Connection does not offer,
	// such as Kerberos or a proxy. Only Net and ClientID have an effect.
	Sarama func(*sarama.Config)
}

// Guarantee says how often a record takes effect when something fails.
type Guarantee int

const (
	// ExactlyOnce commits output, state and offsets in one transaction.
	ExactlyOnce Guarantee = iota
	// AtLeastOnce uses no transactions: output can be read at once, and after a
	// failure the records since the last commit take effect again.
	AtLeastOnce
)

// OutOfRange says what to do when a partition no longer holds its committed offset.
type OutOfRange int

const (
	// FailOutOfRange ends the run with ErrOutOfRange.
	FailOutOfRange OutOfRange = iota
	// ResumeAtStart goes on from the oldest record, with a warning.
	ResumeAtStart
	// ResumeAtEnd goes on with new records only, with a warning.
	ResumeAtEnd
)

// Memory holds an instance's budgets, in bytes.
type Memory struct {
	// Cache is for decoded state. It defaults to 128 MiB.
	Cache int64
	// Uncommitted is for changed state, which is committed early when it is full.
	// Up to half of it holds records that wait for concurrent calls.
	// It defaults to 32 MiB, or 8 MiB for each worker if that is more.
	Uncommitted int64
	// Fetch is for records read ahead, half for input and half for changelogs. It
	// defaults to 128 MiB.
	Fetch int64
	// Produce is for records that the brokers have yet to acknowledge. It defaults to 32 MiB.
	Produce int64
	// DiskCache is for the disk store's blocks and write buffers. It defaults to 128 MiB.
	DiskCache int64
}

func (c Config) withDefaults() Config {
	const mib = 1 << 20
	c.Brokers = slices.Clone(c.Brokers)
	if c.Affinity != nil {
		c.Affinity = new(*c.Affinity)
	}
	if c.Static != nil {
		c.Static = new(*c.Static)
	}
	c.Connection.ClientID = cmp.Or(c.Connection.ClientID, c.ApplicationID)
	c.Workers = cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	c.Memory = Memory{
		Cache: cmp.Or(c.Memory.Cache, 128*mib), Uncommitted: c.Memory.Uncommitted,
		Fetch: cmp.Or(c.Memory.Fetch, 128*mib), Produce: cmp.Or(c.Memory.Produce, 32*mib),
		DiskCache: cmp.Or(c.Memory.DiskCache, 128*mib),
	}
	c.AcceptableLag = cmp.Or(c.AcceptableLag, 10_000)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, 10*time.Second)
	c.TransactionTimeout = cmp.Or(c.TransactionTimeout, 10*time.Second)
	c.CallbackTimeout = cmp.Or(c.CallbackTimeout, 5*time.Minute)
	c.ShutdownTimeout = cmp.Or(c.ShutdownTimeout, 10*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("application", c.ApplicationID)
	if c.Clock == nil {
		c.Clock = time.Now
	}
	return c
}

// uncommitted is Memory.Uncommitted for so many workers. With less than this default, each would commit every few thousand keys.
func (c Config) uncommitted(workers int) int64 {
	return cmp.Or(c.Memory.Uncommitted, max(32<<20, int64(workers)*8<<20))
}

// commitIntervals returns the interval for tasks that keep up, and for a backlog.
func (c Config) commitIntervals() (steady, backlog time.Duration) {
	if c.CommitInterval > 0 {
		return c.CommitInterval, c.CommitInterval
	}
	return min(100*time.Millisecond, c.TransactionTimeout/4), min(time.Second, c.TransactionTimeout/4)
}

func (c Config) kafka() kafka.Config {
	return kafka.Config{Brokers: c.Brokers, Connection: c.Connection, Logger: c.Logger, Tune: c.Sarama}
}

// validate reports every error in a Config to which the defaults have been applied.
func (c Config) validate() error {
	errs := []error{
		codec.CheckName("ApplicationID", c.ApplicationID), c.kafka().Validate(),
		c.validateStatic(), c.validateAffinity(), c.validateQueryURL(),
	}
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	if c.InstanceID != "" {
		errs = append(errs, codec.CheckName("InstanceID", c.InstanceID))
	}
	refuse(c.Guarantee != ExactlyOnce && c.Guarantee != AtLeastOnce, "Guarantee is neither ExactlyOnce nor AtLeastOnce")
	refuse(c.OutOfRange < FailOutOfRange || c.OutOfRange > ResumeAtEnd, "OutOfRange is not one of its constants")
	for _, count := range []struct {
		name  string
		value int64
	}{
		{"ReplicationFactor", int64(c.ReplicationFactor)}, {"Workers", int64(c.Workers)}, {"Standbys", int64(c.Standbys)},
		{"AcceptableLag", c.AcceptableLag}, {"Memory.Cache", c.Memory.Cache}, {"Memory.Uncommitted", c.Memory.Uncommitted},
		{"Memory.Fetch", c.Memory.Fetch}, {"Memory.Produce", c.Memory.Produce}, {"Memory.DiskCache", c.Memory.DiskCache},
	} {
		refuse(count.value < 0, "%s is negative", count.name)
	}
	const longest = 24 * 24 * time.Hour // Kafka counts milliseconds in 32 bits
	for _, duration := range []struct {
		name  string
		value time.Duration
	}{
		{"CommitInterval", cmp.Or(c.CommitInterval, time.Millisecond)}, {"SessionTimeout", c.SessionTimeout},
		{"TransactionTimeout", c.TransactionTimeout}, {"CallbackTimeout", c.CallbackTimeout}, {"ShutdownTimeout", c.ShutdownTimeout},
	} {
		refuse(duration.value < time.Millisecond || duration.value > longest,
			"%s is %v: it must be between a millisecond and 24 days", duration.name, duration.value)
	}
	refuse(c.Guarantee != AtLeastOnce && c.CommitInterval > c.TransactionTimeout/2,
		"CommitInterval is %v, so transactions would time out: make TransactionTimeout, now %v, at least twice as long", c.CommitInterval, c.TransactionTimeout)
	return errors.Join(errs...)
}

func (c Config) validateQueryURL() error {
	if c.QueryURL == "" {
		return nil
	}
	u, err := url.Parse(c.QueryURL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return errors.New("QueryURL must be like http://10.0.0.5:8080/state/, with no password or query, as the other instances see it")
	}
	return nil
}
