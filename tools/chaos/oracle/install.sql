create schema chaos;

-- Each card as the host application last wrote it, in the same transaction.
create table chaos.ledger (
    id        uuid primary key,
    tenant_id uuid not null,
    user_id   uuid,
    name      text not null,
    phone     text not null,
    deleted   boolean not null,
    comment   text
);

create table chaos.regressions (card uuid, user_id uuid, was bigint, became bigint);

create function chaos.note_regression() returns trigger language plpgsql as $$
begin
    insert into chaos.regressions values (old.id, old.investor_user_id, old.identity_user_version, new.identity_user_version);
    return null;
end $$;

create trigger version_never_goes_down after update on crm.clients for each row
when (coalesce(new.identity_user_version, 0) < old.identity_user_version)
execute function chaos.note_regression();

-- An empty table of regressions means something only if the trigger fires.
do $$
begin
    insert into crm.clients (tenant_id, first_name, last_name, phone_number, identity_user_version)
    values (gen_random_uuid(), '', '', '', 2);
    update crm.clients set identity_user_version = 1;
    assert (select count(*) from chaos.regressions) = 1, 'the trigger missed a version going down';
    delete from crm.clients;
    delete from chaos.regressions;
end $$;
