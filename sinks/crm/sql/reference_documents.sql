create table {{.}} (
    client_id    uuid primary key,
    tenant_id    uuid not null,
    full_name    text not null,
    phone_digits text not null,
    email        text
) with (fillfactor = 80);
create index on {{.}} using gin (to_tsvector('simple', full_name || ' ' || phone_digits || ' ' || coalesce(email, '')));
