// Package rebuild builds a new search index from the source while the old one
// serves, switches between them, and removes those that are no longer needed.
//
// All its state is in the engine. Replicas need no word from it: they write to
// the index of every role, and the new index has its role before the first row is read.
//
//  1. Claim. One call creates identity-users-vN with the -next alias. Each role's alias is marked is_write_index, which
//     the engine allows on one index only, so of two rebuilds one fails here. The owner, phase, progress and a
//     heartbeat are kept in the mapping, under _meta.rebuild.
//  2. Backfill. Pages of the table go out as bulk requests with external versions, so a late page never overwrites a
//     newer document. They go through an alias that only this rebuild knows: one that was frozen and replaced cannot
//     write to its successor's index. The index has no periodic refresh and an asynchronous translog meanwhile. Both
//     are reset, and the index is flushed, before validation, which therefore sees any write that a node's crash has
//     cost. Its replicas stay on, since live batches wait for this index too.
//  3. Validate. A page that lands after the engine has forgotten a delete can revive a user or leave a second copy. So
//     each range of 4,000 users is compared with the table by its count and by the sum of a digest of each document's
//     fields and version. A range that differs is read document by document, by verify's code, as all of the index is
//     before a rollback. What differs is rewritten from the table and compared again, and anything that is left fails
//     the rebuild.
//  4. Switch. One _aliases call moves all the roles, and the aliases are read back.
//  5. Remove. Replicas that run the search processor delete the previous index within 20 s of its window's end. An
//     index loses its alias two seconds before it is deleted, so that batches in flight can land.
package rebuild
