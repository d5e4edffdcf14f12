-- The relation $1 as JSON, or no row. For a view, Columns are its own and Hidden are the
-- columns of the tables behind it that it leaves out.
with target as (
    select * from pg_class where oid = to_regclass($1::text)
),
shown as (
    select d.refobjid as oid, d.refobjsubid as attnum
    from target v
    join pg_rewrite w on w.ev_class = v.oid
    join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = w.oid and d.refclassid = 'pg_class'::regclass and d.refobjid <> v.oid
),
described as (
    select a.attrelid, a.attnum, json_build_object(
        'Name', a.attname, 'Type', format_type(coalesce(nullif(t.typbasetype, 0), t.oid), null), 'Category', t.typcategory,
        'NotNull', a.attnotnull or t.typnotnull, 'Default', coalesce(pg_get_expr(d.adbin, d.adrelid), t.typdefault),
        -- A trigger that fills a column has to name it, in its code or its arguments.
        'Automatic', a.attidentity <> '' or a.attgenerated <> '' or exists (
            select from pg_trigger g join pg_proc p on p.oid = g.tgfoid
            where g.tgrelid = a.attrelid and g.tgenabled <> 'D' and not g.tgisinternal
              and strpos(lower(p.prosrc || pg_get_triggerdef(g.oid)), lower(a.attname)) > 0)) as description
    from pg_attribute a
    join pg_type t on t.oid = a.atttypid
    left join pg_attrdef d on d.adrelid = a.attrelid and d.adnum = a.attnum
    where a.attrelid in (select oid from target union select oid from shown) and a.attnum > 0 and not a.attisdropped
)
select json_build_object(
    'Schema', n.nspname, 'Name', r.relname, 'IsView', r.relkind = 'v', 'IsPartitioned', r.relkind = 'p',
    'ShowsXmax', r.relkind in ('r', 'p') and has_table_privilege(r.oid, 'select'),
    'Columns', (select json_agg(description order by attnum) from described where attrelid = r.oid),
    'Hidden', (select json_agg(description order by attnum) from described
               where attrelid <> r.oid and (attrelid, attnum) not in (select oid, attnum from shown)),
    'Indexes', (select json_agg(json_build_object(
                    'Name', (select relname from pg_class where oid = i.indexrelid),
                    'IsKey', i.indisunique and i.indpred is null and i.indimmediate,
                    'Columns', (select json_agg(coalesce(a.attname, '') order by k.place)
                                from unnest(i.indkey::int2[]) with ordinality as k (attnum, place)
                                left join pg_attribute a on a.attrelid = r.oid and a.attnum = k.attnum
                                where k.place <= i.indnkeyatts)) order by i.indnkeyatts)
                from pg_index i where i.indrelid = r.oid and i.indisvalid))::text
from target r
join pg_namespace n on n.oid = r.relnamespace
