-- Moves the cards $1, which wait for each other's numbers, out of each other's way.
-- The unique index is checked row by row, so they cannot swap in one statement.
-- +999 is a country code that nobody has; release.sql replaces it before the commit.
update {{.Clients}} c
set {{.Column "phone_number"}} = '+999' || lpad(floor(random() * 1e11)::bigint::text, 11, '0')
from unnest($1::uuid[]) as card (id)
join usersync.phone_conflicts k on k.client_id = card.id
where {{template "open" .}}
