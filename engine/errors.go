package engine

import (
	"github.com/freshet-go/freshet/internal/disk"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/internal/worker"
)

// Run's error may match one of these through errors.Is. When a record is to
// blame, it is a *processor.RecordError instead.
var (
	// ErrUnreachable means that no broker answered at the start. A later outage is waited out.
	ErrUnreachable = kafka.ErrUnreachable
	// ErrAuthentication means that a password, token or certificate was refused.
	ErrAuthentication = kafka.ErrAuthentication
	// ErrDenied means that an ACL is missing.
	ErrDenied = kafka.ErrDenied
	// ErrUnknownTopic means that a topic to read or write does not exist.
	ErrUnknownTopic = wire.ErrUnknownTopic
	// ErrOutOfRange means that a partition does not hold the offset to read next.
	ErrOutOfRange = kafka.ErrOutOfRange
	// ErrFenced means that a newer process has taken this instance's identity.
	ErrFenced = kafka.ErrFenced
	// ErrStuck means that a callback outlasted Config.CallbackTimeout.
	ErrStuck = worker.ErrStuck
	// ErrStateDirLocked means that another instance is using Config.StateDir.
	ErrStateDirLocked = disk.ErrLocked
	// ErrDiskFull means that the state directory's disk has no room.
	ErrDiskFull = disk.ErrFull
)
