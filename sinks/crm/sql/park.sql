-- Moves those of the cards $1 that are not locked out of each other's way; they wait for each other's numbers.
-- The unique index is checked row by row, so they cannot swap in one statement. release.sql replaces the stand-in before
-- the commit. It has the length and the first digit of the number that is awaited, which a host's constraint may insist on,
-- and then three zeros, which is no one's area or operator code.
with free as (
    select k.client_id, k.phone_number
    from unnest($1::uuid[]) as card (id)
    join usersync.phone_conflicts k on k.client_id = card.id
    join {{.Clients}} c on {{template "open" .}}
    for no key update of c skip locked
)
update {{.Clients}} c
set {{.Column "phone_number"}} = rpad(left(free.phone_number, 2) || '000' || lpad(floor(random() * 1e11)::bigint::text, 11, '0'), length(free.phone_number))
from free
where {{.Card "c.id"}} = free.client_id
