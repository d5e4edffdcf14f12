-- The open conflicts, oldest first, of tenant $1 or of all, with their total.
select count(*) over (), k.client_id, k.tenant_id, k.user_id, k.version, k.phone_number, {{template "holder" .}}, k.opened_at
from usersync.phone_conflicts k
join {{.Clients}} c on {{template "open" .}}
where $1::uuid is null or k.tenant_id = $1
order by k.opened_at, k.client_id
limit $2
