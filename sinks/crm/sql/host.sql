-- What the clients relation $1 has of what usersync needs.
select r.relkind = 'v',
       exists (select from pg_attribute where attrelid = r.oid and attname = 'identity_user_version' and not attisdropped),
       exists (select from pg_index i join pg_attribute a on a.attrelid = i.indrelid and a.attnum = i.indkey[0]
               where i.indrelid = r.oid and i.indisvalid and a.attname = 'investor_user_id')
from pg_class r
where r.oid = $1::text::regclass
