package upgrade

import (
	"math"
	"slices"

	"github.com/freshet-go/freshet/internal/codec"
	"github.com/freshet-go/freshet/internal/core/graph"
	"github.com/freshet-go/freshet/internal/core/operator"
	"github.com/freshet-go/freshet/internal/core/watermark"
	"github.com/freshet-go/freshet/internal/outage"
	"github.com/freshet-go/freshet/partitioner"
)

const declaredPrefix = "declared "

// placementOf says how a source's keys reach its tasks. What is only declared may not be true, and so is told apart.
func (u *Upgrade) placementOf(source *graph.Node) string {
	if source.Source.Writer == nil && u.Plan.Route(source).Forwarders == 0 {
		return declaredPrefix + source.Source.PlacementName()
	}
	return source.Source.PlacementName()
}

// checkPlacements looks at the stored keys wherever records are to reach them in a new way.
func (u *Upgrade) checkPlacements() {
	for _, store := range u.stores {
		if u.created[store.Name] || u.rescaled[store.Sub] || isReordering(store) {
			continue
		}
		u.checkWays(store)
		_, sources := store.Sources()
		for _, source := range sources {
			if !u.rescaled[store.Sub] && u.isNewWay(store, source) {
				u.checkStoredKeys(store, source)
				if slices.Contains(u.last.Inputs[source.Source.Topic].Reaches, storeNamed(store.Name)) {
					u.checkDeclared(store, source)
				}
			}
		}
	}
	for _, topic := range u.Plan.Internal {
		was, recorded := u.last.Topics[topic.Name]
		if !recorded || was.Placement == topic.Source.Source.PlacementName() || u.rescaled[u.subOf(topic)] || u.backlogFits(topic) {
			continue
		}
		if u.Rescale {
			u.rescaled[u.subOf(topic)] = true
		} else {
			u.find(Refuse, topicNamed(topic.Name), "it holds records that are placed by %s, and not by %s. %s",
				was.Placement, topic.Source.Source.PlacementName(), drainFirst)
		}
	}
}

// isReordering reports whether a store is Reorder's, which never looks a key up.
func isReordering(store *graph.Store) bool {
	return store.Format == operator.Buffered && !store.Users[0].Keyed
}

// isProcessors reports whether a store is a user's own, whose keys can be anything.
func isProcessors(store *graph.Store) bool {
	return (store.Queryable || store.Timers != nil) && !store.Users[0].Keyed
}

func (u *Upgrade) isNewWay(store *graph.Store, source *graph.Node) bool {
	if u.placedOver(store, source) != u.keyPartitions(store) {
		return true
	}
	if was, recorded := u.last.Stores[store.Name]; recorded {
		return !slices.Contains(was.Placements, u.placementOf(source))
	}
	if source.Source.Writer == nil {
		return u.Plan.Route(source).Forwarders > 0
	}
	return u.isBlank(u.holder(source.TopicIn(u.Application)))
}

// isKnownToDiffer reports whether a source has another count or hash than the one that brought a store's keys.
func (u *Upgrade) isKnownToDiffer(store *graph.Store, source *graph.Node) bool {
	was, recorded := u.last.Stores[store.Name]
	return u.placedOver(store, source) != u.Plan.Partitions(source) || recorded && !hasPlacement(was.Placements, source.Source.PlacementName())
}

// hasPlacement reports whether one is among those that placementOf gave, declared or not.
func hasPlacement(recorded []string, name string) bool {
	return slices.Contains(recorded, name) || slices.Contains(recorded, declaredPrefix+name)
}

// keyPartitions returns the number of partitions over which the plan brings a store's keys.
func (u *Upgrade) keyPartitions(store *graph.Store) int32 {
	sources, _ := store.Sources()
	return u.Plan.Widest(sources)
}

// keepsItsCount reports whether a store's changelog has the partitions that the plan gives it. checkPartitions deals with any other.
func (u *Upgrade) keepsItsCount(store *graph.Store) bool {
	changelog := u.changelogOf(store.Name)
	return slices.ContainsFunc(u.Plan.Internal, func(topic graph.InternalTopic) bool {
		return topic.Name == changelog && topic.Partitions == u.topic(u.holder(changelog)).Partitions
	})
}

func (u *Upgrade) checkStoredKeys(store *graph.Store, source *graph.Node) {
	changelog := u.holder(u.changelogOf(store.Name))
	if u.topic(changelog).Partitions == 1 || !u.keepsItsCount(store) || u.Plan.Partitions(source) < u.keyPartitions(store) {
		return
	}
	partitions := u.placedOver(store, source)
	subject, placement := storeNamed(store.Name), source.Source.PlacementName()
	keys, fits := u.keyBytes(store.KeyBytes(source.Source, u.Application)), true
	former, seen := newFitting(nil, partitions), map[string]bool{}
	for key := range u.storedKeys(store, source, u.isKnownToDiffer(store, source)) {
		fits = fits && u.isPlaced(&subject, source, keys, key.stored, key.partition)
		if key.isReadable {
			former.note([]byte(key.key), key.partition)
			seen[key.key] = true
		}
	}
	// A few keys can fit some hash by chance. That is no reason to stop an application whose input has merely grown.
	byChance := u.Plan.Route(source).Forwarders > 0 && math.Pow(float64(partitions), float64(len(seen))) < leastOdds
	switch {
	case fits:
	case (len(former.left) == 0 || byChance) && isProcessors(store) && partitions == u.Plan.Partitions(source):
		u.find(Warn, subject, "its keys do not show which records they belong to, and topic %q now brings those by %s", source.TopicIn(u.Application), placement)
	case u.Rescale:
		u.rescaled[store.Sub] = true
	default:
		u.find(Refuse, subject, "its keys are placed by %s over %d partitions, but topic %q would bring their records by %s over %d: "+
			"keep the old placement and count, or stop the application and call Rescale to move the state",
			former, partitions, source.TopicIn(u.Application), placement, u.Plan.Partitions(source))
	}
}

// isPlaced reports whether a source puts a key on a partition. A partitioner is shown no value.
func (u *Upgrade) isPlaced(subject *string, source *graph.Node, keys *graph.KeyBytes, key []byte, partition int32) bool {
	partitions, placed := u.Plan.Partitions(source), false
	err := u.calls.run(subject, func() error {
		hashed, err := keys.Hashed(key)
		if err != nil {
			return err
		}
		u.calls.signal.Answer()
		if placement := source.Source.Placement; placement != nil {
			chosen, isHashed := placement.Partition(hashed, partitions)
			placed = !isHashed || chosen == partition
			return nil
		}
		decoded, err := keys.Decoded(key)
		if err != nil || decoded == nil {
			return err
		}
		placer := codec.NewPlacer(&codec.Serde{}, source.Source.Partitioner)
		chosen, err := placer.Partitions(source.TopicIn(u.Application), &codec.Record{Key: decoded}, hashed, partitions)
		placed = slices.Contains(chosen, partition)
		return err
	})
	if outage.Blameless(err) {
		u.fail(err)
	}
	return placed
}

func (u *Upgrade) backlogFits(topic graph.InternalTopic) bool {
	source, subject := topic.Source, topicNamed(topic.Name)
	keys := u.keyBytes(graph.NewKeyBytes(source.Source.Key, source.TopicIn(u.Application), source.Source, u.Application))
	for partition, rec := range u.sample(u.holder(topic.Name), u.unread) {
		if !watermark.IsMarker(rec) && rec.Key != nil && !u.isPlaced(&subject, source, keys, rec.Key, partition) {
			return false
		}
	}
	return true
}

// fitting narrows down the placements that could have put a topic's keys where they are.
type fitting struct {
	left       []partitioner.Placement
	partitions int32
}

// newFitting starts with a likely one, which may be nil, and then those of known clients.
func newFitting(likely partitioner.Placement, partitions int32) *fitting {
	f := &fitting{partitions: partitions}
	if likely != nil {
		f.left = append(f.left, likely)
	}
	for _, known := range codec.KnownPlacements {
		if likely == nil || known.String() != likely.String() {
			f.left = append(f.left, known.Placement)
		}
	}
	return f
}

func (f *fitting) note(hashed []byte, partition int32) {
	f.left = slices.DeleteFunc(f.left, func(placement partitioner.Placement) bool {
		chosen, isHashed := placement.Partition(hashed, f.partitions)
		return isHashed && chosen != partition
	})
}

func (f *fitting) String() string {
	if len(f.left) == 0 {
		return "no known hash"
	}
	return f.left[0].String()
}
