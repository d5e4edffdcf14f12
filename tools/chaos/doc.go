// Command chaos runs replicas of usersync under load and faults, on services of
// its own, and has an independent oracle check what they leave.
//
// The run starts Apache Kafka, PostgreSQL with fsync, and OpenSearch. Each seed gets new topics, a database, a three-
// shard index and three replicas, each behind its own proxies. A seed fixes the load and the schedule but not the
// timing, so a failure may take several runs to come back.
//
//   - Load: moves within and between shards, departures, null values, duplicates, late versions, phone handovers and
//     swaps, bad records, and agents who comment on cards and free numbers. Users go quiet throughout the run, so many
//     snapshots have no later one to hide their loss.
//   - Faults, which overlap: kill -9, SIGTERM, a freeze past the session, scaling up and down, a wiped or stale state
//     directory, connections cut or swallowed, and a crash or clean restart of PostgreSQL. Even seeds also restart the
//     broker or the engine. Sessions last 4 s here, back-off is at most 1 s and gc_deletes is 1 s, so that a short run
//     reaches the late cases.
//   - Drift: lost events, late and changed links, wild versions, a recreated topic, added partitions, and each sink
//     restored from an earlier copy. The oracle then compares with the users table, and no command is run. Without
//     -drift the pass is off, so the stream must be right alone.
//   - Host: a trigger that refuses one user in 64, or everyone, or is slow; locks held on cards and their search
//     documents; flipped bits in a replica's files. Only the singled-out users may get a letter, and all of those must
//     close.
//   - Takeover: odd seeds first send one SIGTERM and one kill -9 with nothing else wrong, at the default session
//     timeout. The clock runs from the signal until both groups have committed, on every partition, a record published
//     after the replica ended.
//   - Oracle: it imports nothing from the product, and derives what is right from the source topic. It checks every
//     card with its search document, comment and conflict; every copy on every shard, with its surname by query; and
//     every dead letter. A trigger notes any card whose version goes down. A replica that exits by itself, panics or
//     fails to rejoin fails the seed, and so does a CARD_RACE.
//   - Mutants: go build -overlay takes out the in-order commit, the pinning of table rows or the former-company delete.
//     The oracle must find a lost update, a revived user and a misplaced document in turn, and pass the real binary on
//     the same schedule.
//
// A failure prints its seed, the command that repeats it and its directory. There, faults.log has the timeline, and
// findings.txt has each finding with that user's records.
package main
