create table chaos.host (fault text primary key, is_on boolean not null default false);
insert into chaos.host values ('trigger refuses some'), ('trigger refuses all'), ('slow trigger');

-- The users whom it singles out are those of oracle.MayBeRefused.
create function chaos.host() returns trigger language plpgsql as $$
declare
    faults text[] := array (select fault from chaos.host where is_on);
begin
    if 'trigger refuses all' = any (faults) or 'trigger refuses some' = any (faults) and new.investor_user_id::text ~ '[0-3]7$' then
        raise 'not now';
    elsif 'slow trigger' = any (faults) then
        perform pg_sleep(0.003);
    end if;
    return new;
end $$;

create trigger host before update of first_name, phone_number on crm.clients for each row
when (current_setting('application_name') = 'usersync')
execute function chaos.host();
