package upgrade

import (
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/internal/wire"
	"github.com/freshet-go/freshet/serde"
)

// migrator returns the function that gives a record of a store's old changelog its new value.
func (u *Upgrade) migrator(store *graph.Store) func(partition int32, rec *wire.Record) error {
	migration := u.migrations[store.Name]
	if migration == nil {
		return func(int32, *wire.Record) error { return nil }
	}
	subject := storeNamed(store.Name)
	to := serde.Context{Topic: u.changelogOf(store.Name)}
	from := serde.Context{Topic: u.holder(to.Topic)}
	old, migrated := migration.Old.New(), migration.New.New()
	migrate := func(rec *wire.Record) error {
		head, value, err := store.SplitValue(rec)
		if err != nil || value == nil {
			return err
		}
		if err := migration.Old.Decode(&from, value, old); err != nil {
			return fmt.Errorf("decoding the old value: %w", err)
		}
		u.calls.signal.Answer()
		if err := migration.Convert(old, migrated); err != nil {
			return err
		}
		u.calls.signal.Answer()
		rec.Value, err = store.Value.Append(&to, slices.Clone(head), migrated)
		return err
	}
	return func(partition int32, rec *wire.Record) error {
		err := u.calls.run(&subject, func() error { return migrate(rec) })
		if err == nil || outage.Blameless(err) {
			return err
		}
		return &migrationError{wire.TopicPartition{Topic: from.Topic, Partition: partition}, rec.Offset, err}
	}
}

type migrationError struct {
	tp     wire.TopicPartition
	offset int64
	err    error
}

func (e *migrationError) Error() string {
	return fmt.Sprintf("its migration fails at %v offset %d: %v", e.tp, e.offset, e.err)
}

func (e *migrationError) Unwrap() error { return e.err }

// checkResponses refuses to migrate a foreign-key join's right table while copies of its rows are on their way to the left.
func (u *Upgrade) checkResponses() {
	for _, store := range u.stores {
		if u.migrations[store.Name] == nil {
			continue
		}
		for _, n := range u.Graph.Downstream(store.Users[0]) {
			if topic := u.holder(n.TopicIn(u.Application)); n.Source != nil && n.Source.Responses && u.hasBacklog(topic) {
				u.find(Refuse, topicNamed(topic), "it holds records that may be of the old type. %s", drainFirst)
			}
		}
	}
}

// tryMigration runs a store's migration on a sample, so that a dry run finds most of what would fail.
func (u *Upgrade) tryMigration(store *graph.Store) {
	migrate := u.migrator(store)
	for partition, rec := range u.sample(u.holder(u.changelogOf(store.Name)), u.logStart) {
		err := migrate(partition, new(*rec))
		if _, isOwnFault := errors.AsType[*migrationError](err); isOwnFault {
			u.find(Refuse, storeNamed(store.Name), "%v", err)
			return
		}
		u.fail(err)
	}
}
