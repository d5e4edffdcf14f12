-- Applies a JSON array of snapshots with the work that usersync does for each:
-- inbox mark, version guard, phone check, card and search document.
-- The order by user also keeps concurrent batches from deadlocking.
with newest as materialized (
    select distinct on (id) *
    from json_to_recordset($1::json)
        as event (message uuid, at bigint, id uuid, version bigint, first text, middle text, last text, phone text)
    order by id, version desc
),
marks as (
    insert into usersync.inbox (message_id, source_offset)
    select message, at from newest
    on conflict do nothing
),
written as (
    update crm.clients card
    set (first_name, middle_name, last_name, identity_user_version, updated_at) = (n.first, n.middle, n.last, n.version, now()),
        phone_number = case
            when card.phone_number <> n.phone and (
                select holder.id from crm.clients holder
                where holder.deleted_at is null and holder.tenant_id = card.tenant_id and holder.phone_number = n.phone
            ) is null then n.phone
            else card.phone_number
        end
    from newest n
    where card.investor_user_id = n.id and card.deleted_at is null and n.version > coalesce(card.identity_user_version, 0)
    returning card.id, card.tenant_id, concat_ws(' ', n.last, n.first, n.middle), ltrim(card.phone_number, '+'), card.email
)
insert into crm.client_search_documents as stored (client_id, tenant_id, full_name, phone_digits, email)
select * from written
on conflict (client_id) do update
set (full_name, phone_digits) = (excluded.full_name, excluded.phone_digits)
where stored.full_name <> excluded.full_name or stored.phone_digits <> excluded.phone_digits
