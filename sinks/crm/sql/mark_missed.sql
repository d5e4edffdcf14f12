-- Records nobody on those of the cards $1 that are not locked.
update {{.Clients}} c
set {{.Column "identity_synced_user_id"}} = '00000000-0000-0000-0000-000000000000'
from (
    select {{.Card "c.id"}} as id from unnest($1::uuid[]) as card (id) join {{.Clients}} c on {{.Card "c.id"}} = card.id
    for no key update of c skip locked
) free
where {{.Card "c.id"}} = free.id
