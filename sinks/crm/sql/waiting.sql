-- A page of the cards that have a conflict, after $1.
select client_id from usersync.phone_conflicts where client_id > $1 order by client_id limit $2
