-- The conflicts in which one of the cards $1 waits or is waited for.
select k.client_id from unnest($1::uuid[]) as card (id) join usersync.phone_conflicts k on k.client_id = card.id
union
select k.client_id from unnest($1::uuid[]) as card (id) join usersync.phone_conflicts k on k.holder_client_id = card.id
