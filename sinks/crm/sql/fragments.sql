{{/* Card c's columns under usersync's own names. */}}
{{define "card" -}}
{{.Card "c.id"}} as id, {{.Card "c.tenant_id"}} as tenant_id, {{.Card "c.first_name"}} as first_name, {{.Card "c.middle_name"}} as middle_name,
{{.Card "c.last_name"}} as last_name, {{.Card "c.phone_number"}} as phone_number, {{.Card "c.email"}} as email
{{- end}}

{{/* Upserts the search documents of the cards in "changed". Unchanged text costs no full-text indexing. */}}
{{define "documents"}}
documents as (
    insert into {{.Documents}} as d ({{.DocumentColumns}})
    select {{.NewDocument}}
    from changed card
    on conflict ({{.DocumentKey}}) do update
    set {{.SetDocument}}
    where {{.DocumentText "d"}} is distinct from {{.DocumentText "excluded"}}
)
{{end}}

{{/* Whether conflict k is still open: its card c has not been deleted, unlinked, given the number or moved to a newer snapshot. */}}
{{define "open"}}
({{.Card "c.id"}} = k.client_id and {{.Live "c"}} and {{.Card "c.tenant_id"}} = k.tenant_id and {{.Card "c.investor_user_id"}} = k.user_id
    and {{.Card "c.identity_user_version"}} = k.version and {{.Card "c.phone_number"}} <> k.phone_number)
{{end}}

{{/* The live card that has the number which conflict k waits for, or null. */}}
{{define "holder"}}
(select {{.Card "h.id"}} from {{.Clients}} h
 where {{.Card "h.tenant_id"}} = k.tenant_id and {{.Card "h.phone_number"}} = k.phone_number and {{.Live "h"}} limit 1)
{{end}}
