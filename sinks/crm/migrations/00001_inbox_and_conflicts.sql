-- +goose Up

-- One mark for each message that reached the cards. The specification's key,
-- crm-identity-user-upserted:{MessageId}, is stored without its constant prefix.
create table usersync.inbox (
    message_id    uuid primary key,
    source_offset bigint not null,
    processed_at  timestamptz not null default now()
);
create index inbox_by_age on usersync.inbox using brin (processed_at) with (autosummarize = on);

-- A card that waits for a phone number held by another live card of its tenant.
create table usersync.phone_conflicts (
    client_id        uuid primary key,
    tenant_id        uuid not null,
    user_id          uuid not null,
    version          bigint not null,
    phone_number     text not null,
    holder_client_id uuid,
    opened_at        timestamptz not null default now()
);
create index phone_conflicts_by_holder on usersync.phone_conflicts (holder_client_id);
