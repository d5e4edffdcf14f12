-- The statements that give column $3 of table $1 the grants which column $2 has.
select format('grant %s (%I) on %s to %s', g.privilege_type, $3::text, a.attrelid::regclass, case g.grantee when 0 then 'public' else g.grantee::regrole::text end)
from pg_attribute a, aclexplode(a.attacl) g
where a.attrelid = $1::text::regclass and a.attname = $2::text
