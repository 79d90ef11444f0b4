package engine

import (
	"github.com/freshet-go/freshet/internal/admin/upgrade"
	"github.com/freshet-go/freshet/internal/kafka"
	"github.com/freshet-go/freshet/internal/stall"
	"github.com/freshet-go/freshet/internal/storage/disk"
)

// Run's error may match one of these, or of package cluster's, through errors.Is. When a record is to
// blame, it is a *processor.RecordError instead.
var (
	// ErrOutOfRange means that a partition does not hold the offset to read next.
	ErrOutOfRange = kafka.ErrOutOfRange
	// ErrFenced means that a newer process has taken this instance's identity.
	ErrFenced = kafka.ErrFenced
	// ErrIncompatible means that a start or Rescale was refused, as when the topology would give wrong
	// results on the state that is stored. Nothing has been changed.
	ErrIncompatible = upgrade.ErrRefused
	// ErrStuck means that a callback outlasted Config.CallbackTimeout.
	ErrStuck = stall.ErrStuck
	// ErrStateDirLocked means that another instance is using Config.StateDir.
	ErrStateDirLocked = disk.ErrLocked
	// ErrDiskFull means that the state directory's disk has no room.
	ErrDiskFull = disk.ErrFull
)
