-- Up to $1 live cards that were not last written for their user, those that show someone else first.
select {{.Card "c.id"}}, {{.Card "c.investor_user_id"}}
from {{.Clients}} c
where {{.NewLink "c"}}
order by {{.Synced "c"}}
limit $1
