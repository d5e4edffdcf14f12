-- Applies one snapshot a user to all of that user's live cards, in every tenant.
-- Cards, search documents, conflicts and inbox marks change together.
-- A card takes a higher version, or another user's. The same version needs overwrite, and a lower one lower.
-- A card that is locked is left as it is. $13 looks out for twin cards.
-- Returns (snapshot number, what happened, card).
-- Cards and marks are visited in the order of their indexes, which is cheaper.
with snapshot as (
    select *
    from unnest($1::uuid[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[], $7::uuid[], $8::bigint[], $9::boolean[], $10::boolean[], $11::boolean[], $12::boolean[])
        with ordinality as s (user_id, version, first_name, middle_name, last_name, phone, message_id, source_offset, past_inbox, contested, overwrite, lower, n)
),
marked as (
    insert into usersync.inbox (message_id, source_offset)
    select * from unnest($7::uuid[], $8::bigint[]) as m (id, source_offset) where id is not null order by id
{{- if .Unseen}}
),
-- A message that the inbox knows fails the statement, which is cheaper than to look for each.
admitted as materialized (
    select s.*, true as first_sight, true as passes, met.*
    from (select * from snapshot order by user_id) s, {{template "met" .}}
),
{{- else}}
    on conflict do nothing
    returning message_id
),
-- A mark stops a copy of its message at another offset, and never the record that made it.
judged as materialized (
    select s.*, s.message_id is null or s.message_id in (select message_id from marked) as first_sight
    from snapshot s order by user_id
),
admitted as materialized (
    select s.*,
           s.first_sight or s.past_inbox
               or (select i.source_offset from usersync.inbox i where i.message_id = s.message_id) is not distinct from s.source_offset as passes,
           met.*
    from judged s, {{template "met" .}}
),
{{- end}}
-- Only usersync's own columns are set, and the guard is checked again on a row that an
-- agent changed meanwhile, so no concurrent edit is lost.
changed as (
    update {{.Clients}} c
    set {{.SetSnapshot}}
    from admitted s
    where s.passes and {{.Card "c.investor_user_id"}} = s.user_id and {{.Live "c"}} and {{template "due" .}}
      and (s.locked is null or {{.Card "c.id"}} <> all (s.locked))
    returning s.n, s.user_id, s.version, s.phone, {{template "card" .}}
),
{{template "documents" .}},
conflicts as (
    insert into usersync.phone_conflicts as old (client_id, tenant_id, user_id, version, phone_number, holder_client_id)
    select k.*, {{template "holder" .}}
    from (select id, tenant_id, user_id, version, phone as phone_number from changed where changed.phone_number <> phone) k
    on conflict (client_id) do update
    set tenant_id = excluded.tenant_id, user_id = excluded.user_id, version = excluded.version,
        phone_number = excluded.phone_number, holder_client_id = excluded.holder_client_id,
        opened_at = case when old.phone_number = excluded.phone_number then old.opened_at else now() end
)
select n, case when phone_number = phone then 'updated' else 'conflict' end::text, id from changed
union all
select n, 'duplicate', null from admitted where not first_sight
union all
select n, 'stale', unnest(stale) from admitted where first_sight and stale is not null
union all
select n, 'locked', unnest(locked) from admitted where passes and locked is not null
{{- if .HasLinks}}
union all
select s.n, 'missed', {{.Card "c.id"}}
from admitted s
join {{.Clients}} c on {{.Synced "c"}} = s.user_id and {{.Away "c"}}
where (coalesce({{.Card "c.identity_user_version"}}, 0) <> s.version) is true
{{- end}}

{{/* Whether card c, which is linked to snapshot s's user, is to take it. */}}
{{define "due"}}(coalesce({{.Card "c.identity_user_version"}}, 0) < s.version or {{.Synced "c"}} <> s.user_id
    or s.overwrite and {{.Card "c.identity_user_version"}} = s.version or s.lower and {{.Card "c.identity_user_version"}} > s.version){{end}}

{{/* The user's cards that are at snapshot s's version or past it, and those that are due and that someone else holds. */}}
{{define "met"}}lateral (
    select array_agg({{.Card "c.id"}}) filter (where {{.Card "c.identity_user_version"}} >= s.version and ({{.Synced "c"}} <> s.user_id) is not true) as stale,
           array_agg({{.Card "c.id"}}) filter (where case when {{.MayBeLocked "c"}} and {{template "due" .}} then
               (select true from {{.Clients}} l where {{.Card "l.id"}} = {{.Card "c.id"}} for no key update skip locked) is null end) as locked
    from {{.Clients}} c
    where {{.Card "c.investor_user_id"}} = s.user_id and {{.Live "c"}}
) met{{end}}

{{/* The number that card c gets from snapshot s. */}}
{{define "phone"}}case
    when {{.Card "c.phone_number"}} = s.phone then {{.Card "c.phone_number"}}
    when (select true from {{.Clients}} h
          where {{.Card "h.tenant_id"}} = {{.Card "c.tenant_id"}} and {{.Card "h.phone_number"}} = s.phone and {{.Live "h"}} limit 1) then {{.Card "c.phone_number"}}
    -- The statement cannot see its own writes, so cards that may want one number
    -- in one tenant wait, for release.sql to pick: two users', or a user's twins.
    when s.contested then {{.Card "c.phone_number"}}
    when $13 and (select true from {{.Clients}} twin
          where {{.Card "twin.investor_user_id"}} = s.user_id and {{.Live "twin"}}
            and {{.Card "twin.tenant_id"}} = {{.Card "c.tenant_id"}} and {{.Card "twin.id"}} <> {{.Card "c.id"}} limit 1) then {{.Card "c.phone_number"}}
    else s.phone
end{{end}}
