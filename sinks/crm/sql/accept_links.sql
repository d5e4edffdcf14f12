-- Records the users $2 on the cards $1. A version that was another user's goes.
with free as (
    select {{.Card "c.id"}} as id
    from unnest($1::uuid[], $2::uuid[]) as link (card, user_id)
    join {{.Clients}} c on {{.Card "c.id"}} = link.card and {{.Card "c.investor_user_id"}} = link.user_id
    where ({{.NewLink "c"}}) is true
    for no key update of c skip locked
)
update {{.Clients}} c
set {{.Column "identity_synced_user_id"}} = {{.Card "c.investor_user_id"}},
    {{.Column "identity_user_version"}} = case when {{.Synced "c"}} is null then {{.Card "c.identity_user_version"}} end
from free
where {{.Card "c.id"}} = free.id
