-- As JSON, the tables behind relation $1 whose row-level security applies to whoever reads
-- them through it: the current role, or the owner of a view that is not security_invoker.
with recursive me as (
    select oid from pg_roles where rolname = current_user
),
reached (oid, reader) as (
    select to_regclass($1::text)::oid, oid from me
    union
    select d.refobjid,
           case when exists (select from pg_options_to_table(v.reloptions) where option_name = 'security_invoker' and option_value::boolean)
                then (select oid from me) else v.relowner end
    from reached
    join pg_class v on v.oid = reached.oid and v.relkind = 'v'
    join pg_rewrite w on w.ev_class = v.oid
    join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = w.oid and d.refclassid = 'pg_class'::regclass and d.refobjid <> v.oid
)
select coalesce(json_agg(json_build_object(
    'Schema', t.relnamespace::regnamespace, 'Name', t.relname, 'Reader', reader.rolname,
    'Columns', (select json_agg(json_build_object(
                    'Name', a.attname, 'Type', format_type(coalesce(nullif(y.typbasetype, 0), y.oid), null),
                    'Category', y.typcategory, 'NotNull', a.attnotnull) order by a.attnum)
                from pg_attribute a join pg_type y on y.oid = a.atttypid
                where a.attrelid = t.oid and a.attnum > 0 and not a.attisdropped),
    'Policies', (select json_agg(json_build_object(
                     'Name', p.polname, 'Command', p.polcmd, 'Permissive', p.polpermissive,
                     'Applies', exists (select from unnest(p.polroles) as granted (oid)
                                        where case when granted.oid = 0 then true else pg_has_role(reader.oid, granted.oid, 'usage') end),
                     'Using', pg_get_expr(p.polqual, t.oid), 'Check', pg_get_expr(coalesce(p.polwithcheck, p.polqual), t.oid)) order by p.polname)
                 from pg_policy p where p.polrelid = t.oid)) order by t.oid, reader.oid), '[]')::text
from reached
join pg_class t on t.oid = reached.oid and t.relrowsecurity
join pg_roles reader on reader.oid = reached.reader
where not (reader.rolsuper or reader.rolbypassrls) and (t.relforcerowsecurity or not pg_has_role(reader.oid, t.relowner, 'usage'))
