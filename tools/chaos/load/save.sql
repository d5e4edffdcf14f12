-- Stores the users $1 and the new cards $2, before their events are published.
with person as (
    select * from json_to_recordset($1) as p (
        "ID" uuid, "Company" text, "First" text, "Middle" text, "Last" text, "Phone" text, "Email" text,
        "Type" text, "Status" text, "Version" bigint, "UpdatedAt" timestamptz, "Erased" boolean)
),
erased as (
    delete from identity.users where id = any (array(select "ID" from person where "Erased"))
),
saved as (
    insert into identity.users (id, company_id, first_name, middle_name, last_name, phone_number, email, type, status, version, updated_at)
    select "ID", nullif("Company", '')::uuid, "First", nullif("Middle", ''), "Last", "Phone", "Email", "Type", "Status", "Version", "UpdatedAt"
    from person where not "Erased"
    on conflict (id) do update
    set (company_id, first_name, middle_name, last_name, phone_number, email, type, status, version, updated_at) =
        (excluded.company_id, excluded.first_name, excluded.middle_name, excluded.last_name, excluded.phone_number,
         excluded.email, excluded.type, excluded.status, excluded.version, excluded.updated_at)
),
noted as (
    insert into chaos.ledger (id, tenant_id, user_id, name, phone, deleted)
    select "ID", "Tenant", nullif("User", '')::uuid, 'Клиент', "Phone", "Deleted"
    from json_to_recordset($2) as c ("ID" uuid, "Tenant" uuid, "User" text, "Phone" text, "Deleted" boolean)
    on conflict do nothing
    returning *
)
insert into crm.clients (id, tenant_id, investor_user_id, first_name, last_name, phone_number, deleted_at)
select id, tenant_id, user_id, name, name, phone, case when deleted then now() end from noted
