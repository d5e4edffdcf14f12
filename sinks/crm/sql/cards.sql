-- The live cards of the users $1, whether each one's search document agrees with
-- it, and the number that it waits for while another card holds it.
select c.investor_user_id, c.id, coalesce(c.identity_user_version, 0),
       coalesce(c.first_name, ''), coalesce(c.middle_name, ''), coalesce(c.last_name, ''), coalesce(c.phone_number, ''),
       (select (d.tenant_id, d.full_name, d.phone_digits, d.email) is not distinct from
               (c.tenant_id, {{template "full name"}}, {{template "phone digits"}}, c.email)
        from {{.Documents}} d where d.client_id = c.id) is true,
       coalesce((select k.phone_number from usersync.phone_conflicts k
                 where {{template "open"}} and {{template "holder" .}} is not null), '')
from unnest($1::uuid[]) as u (id)
join {{.Clients}} c on c.investor_user_id = u.id and c.deleted_at is null
