-- Every card beside its ledger entry, search document and conflict. The joins
-- are full, so that a row which has lost its counterpart shows too.
select json_build_object(
    'ID', coalesce(l.id, c.id, d.client_id, k.client_id),
    'Ledger', case when l.id is not null then json_build_object(
        'Tenant', l.tenant_id, 'User', l.user_id, 'First', l.name, 'Last', l.name, 'Phone', l.phone,
        'Deleted', l.deleted, 'Comment', l.comment) end,
    'Stored', case when c.id is not null then json_build_object(
        'Tenant', c.tenant_id, 'User', c.investor_user_id, 'First', c.first_name, 'Middle', c.middle_name, 'Last', c.last_name,
        'Phone', c.phone_number, 'Email', c.email, 'Version', c.identity_user_version,
        'Deleted', c.deleted_at is not null, 'Comment', c.comment) end,
    'Text', case when d.client_id is not null then json_build_object(
        'Tenant', d.tenant_id, 'FullName', d.full_name, 'Digits', d.phone_digits, 'Email', d.email) end,
    'Conflict', case when k.client_id is not null then json_build_object(
        'Tenant', k.tenant_id, 'User', k.user_id, 'Version', k.version, 'Phone', k.phone_number, 'Holder', k.holder_client_id) end)
from chaos.ledger l
full join crm.clients c on c.id = l.id
full join crm.client_search_documents d on d.client_id = c.id
full join usersync.phone_conflicts k on k.client_id = c.id
