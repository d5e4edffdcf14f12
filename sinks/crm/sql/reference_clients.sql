create table {{.}} (
    id                    uuid primary key default gen_random_uuid(),
    tenant_id             uuid not null,
    investor_user_id      uuid,
    first_name            text not null,
    middle_name           text,
    last_name             text not null,
    phone_number          text not null,
    email                 text,
    comment               text,
    status                text not null default 'New',
    source                text not null default 'Manual',
    active_lead_id        uuid,
    identity_user_version bigint,
    identity_synced_user_id uuid,
    updated_at            timestamptz not null default now(),
    deleted_at            timestamptz
) with (fillfactor = 80);
create unique index on {{.}} (tenant_id, phone_number) where deleted_at is null;
