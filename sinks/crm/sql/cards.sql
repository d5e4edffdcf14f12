-- The live cards of the users $1, whether each one's search document agrees with
-- it, if $2 asks, and the number that it waits for while another card holds it, and that card.
select u.id, card.id, coalesce({{.Card "c.identity_user_version"}}, 0), {{.Synced "c"}} is null, ({{.Synced "c"}} <> u.id) is true,
       coalesce(card.first_name, ''), coalesce(card.middle_name, ''), coalesce(card.last_name, ''), coalesce(card.phone_number, ''),
       case when $2 then
           (select {{.DocumentText "d"}} is not distinct from {{.CardText}} from {{.Documents}} d where {{.DocumentsCard}} = card.id limit 1) is true
       else true end,
       coalesce(conflict.phone_number, ''), conflict.holder
from unnest($1::uuid[]) as u (id)
join {{.Clients}} c on {{.Card "c.investor_user_id"}} = u.id and {{.Live "c"}}
cross join lateral (select {{template "card" .}}) card
left join lateral (
    select k.phone_number, {{template "holder" .}} as holder from usersync.phone_conflicts k where {{template "open" .}} limit 1
) conflict on conflict.holder is not null
