-- How many live cards have a number that is not written in E.164, and one of them.
select count(*), coalesce(min({{.Card "c.id"}}::text), '')
from {{.Clients}} c
where {{.Live "c"}} and {{.Card "c.phone_number"}} !~ '^\+[0-9]+$' and {{.Card "c.phone_number"}} ~ '([0-9][^0-9]*){7}'
