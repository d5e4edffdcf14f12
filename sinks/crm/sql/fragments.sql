{{/* The text of card c's search document. */}}
{{define "full name"}}concat_ws(' ', nullif(c.last_name, ''), c.first_name, nullif(c.middle_name, '')){{end}}
{{define "phone digits"}}regexp_replace(c.phone_number, '\D', '', 'g'){{end}}

{{/* Upserts the search documents of the cards in "changed". Unchanged text costs no full-text indexing. */}}
{{define "documents"}}
documents as (
    insert into {{.Documents}} as d (client_id, tenant_id, full_name, phone_digits, email)
    select c.id, c.tenant_id, {{template "full name"}}, {{template "phone digits"}}, c.email
    from changed c
    on conflict (client_id) do update
    set tenant_id = excluded.tenant_id, full_name = excluded.full_name,
        phone_digits = excluded.phone_digits, email = excluded.email
    where (d.tenant_id, d.full_name, d.phone_digits, d.email) is distinct from
          (excluded.tenant_id, excluded.full_name, excluded.phone_digits, excluded.email)
)
{{end}}

{{/* Whether c is a live card of snapshot s's user that is already at its version or past it. */}}
{{define "stale"}}c.investor_user_id = s.user_id and c.deleted_at is null and c.identity_user_version >= s.version{{end}}

{{/* Whether conflict k is still open: its card c has not been deleted, unlinked, given the number or moved to a newer snapshot. */}}
{{define "open"}}
(c.id = k.client_id and c.deleted_at is null and c.tenant_id = k.tenant_id and c.investor_user_id = k.user_id
    and c.identity_user_version = k.version and c.phone_number <> k.phone_number)
{{end}}

{{/* The live card that has the number which conflict k waits for, or null. */}}
{{define "holder"}}
(select h.id from {{.Clients}} h
 where h.tenant_id = k.tenant_id and h.phone_number = k.phone_number and h.deleted_at is null limit 1)
{{end}}
