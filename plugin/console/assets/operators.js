// What each kind of operator does, in a sentence.
"use strict";

const sentences = {
  Stream: "Reads each record of its topic.",
  StreamMatching: "Reads every topic whose name matches its pattern.",
  Table: "Reads its topic as updates to rows, one for each key.",
  GlobalTable: "Keeps a whole copy of its topic's rows on every instance.",
  Future: "Passes on the records whose timestamps were too far ahead.",
  Late: "Passes on the records that came after their windows had closed.",
  Filter: "Passes on what meets its condition.",
  FilterNot: "Passes on what does not meet its condition.",
  FilterKeys: "Passes on the rows whose keys meet its condition.",
  Map: "Gives each record a new key and value.",
  MapValues: "Gives each record a new value, and keeps its key.",
  MapValuesConcurrently: "Makes a slow call for each record, many at a time, and passes the results on in order.",
  FlatMap: "Turns each record into any number, with new keys.",
  FlatMapValues: "Turns each record into any number with the same key.",
  SelectKey: "Gives each record a new key.",
  Restamp: "Gives each record a new timestamp.",
  Nullable: "Turns tombstones into nil values.",
  FromNullable: "Turns nil values into tombstones.",
  Peek: "Shows each record to a callback, and passes it on.",
  ForEach: "Hands each record to a callback.",
  Split: "Sends each record to the first branch that wants it.",
  Branch: "Takes the records that meet its condition, and no earlier branch's.",
  Merge: "Passes on the records of all its inputs.",
  Distinct: "Drops a record that repeats a recent one's key and id.",
  DistinctByKey: "Drops a record that repeats a recent one's key.",
  Reorder: "Holds records back, and releases them in the order of their timestamps.",
  Repartition: "Sends records through a topic, so that each key reaches one task.",
  GroupBy: "Gives each record the key that it is aggregated under.",
  GroupByKey: "Readies records to be aggregated under their keys.",
  Cogroup: "Aggregates several streams into one value for each key.",
  Count: "Counts each key's records.",
  Reduce: "Combines each key's values into one of the same type.",
  Combine: "Combines each key's values, beginning before they are repartitioned.",
  Aggregate: "Adds each record to its key's aggregate.",
  Fold: "Adds each record to its key's aggregate, which starts from the key.",
  TopN: "Keeps each key's best few values.",
  RollUp: "Merges closed windows into longer ones.",
  Suppress: "Holds a table's updates back, and emits only each key's last.",
  EmitLatest: "Emits only each key's last update at each commit.",
  Materialize: "Keeps each key's latest value in a store.",
  ToTable: "Takes a stream's records as updates to rows.",
  ToStream: "Passes on a table's updates as records.",
  Join: "Pairs what its two inputs have for the same key.",
  LeftJoin: "Pairs what its two inputs have for the same key, and also emits what only the left has.",
  OuterJoin: "Pairs what its two inputs have for the same key, and also emits what only one has.",
  JoinTable: "Looks each record's key up in a table, and drops the record if it has no row.",
  LeftJoinTable: "Looks each record's key up in a table, and keeps the record if it has no row.",
  JoinGlobal: "Looks each record up in a global table, and drops the record if it has no row.",
  LeftJoinGlobal: "Looks each record up in a global table, and keeps the record if it has no row.",
  JoinForeignKey: "Is one step of joining each row with the row that it names in another table.",
  LeftJoinForeignKey: "Is one step of joining each row with the row, if any, that it names in another table.",
  Process: "Runs your processor, which may use stores and timers, and change keys.",
  ProcessValues: "Runs your processor, which may use stores and timers, and keeps keys.",
  To: "Writes each record to its topic.",
  ToTopicOf: "Writes each record to the topic that a callback names.",
};

function sentenceOf(op) {
  const plain = sentences[op.Kind.replace(/^Try/, "")] ?? "";
  return op.Kind.startsWith("Try") ? `${plain} An error goes to the error policy.` : plain;
}

// labelOf is what errors and logs call an operator.
const labelOf = (op) => `${op.Kind}${op.Name && ` "${op.Name}"`} at ${op.Site}`;
