-- The live cards that the snapshots would change: whether each one's name differs,
-- and, if its number does, the card that has the new one. It needs nothing that `migrate` adds.
select s.n, card.id, card.tenant_id,
       (card.first_name, coalesce(card.middle_name, ''), card.last_name) is distinct from (s.first_name, s.middle_name, s.last_name),
       card.phone_number is distinct from s.phone,
       (select {{template "holder" .}} from (select card.tenant_id, s.phone as phone_number) k where card.phone_number is distinct from s.phone)
from unnest($1::uuid[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[])
    with ordinality as s (user_id, version, first_name, middle_name, last_name, phone, n)
join {{.Clients}} c on {{.Card "c.investor_user_id"}} = s.user_id and {{.Live "c"}} 
    and (coalesce({{.Card "c.identity_user_version"}}, 0) < s.version or {{.Synced "c"}} <> s.user_id)
cross join lateral (select {{template "card" .}}) card
