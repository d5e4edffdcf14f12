-- The casts let a view or enum columns stand in, and let the statement run
-- unprepared, where the server is not told the parameters' types.
SELECT id,
       version::bigint,
       coalesce(first_name::text, ''),
       coalesce(middle_name::text, ''),
       coalesce(last_name::text, ''),
       coalesce(phone_number::text, ''),
       coalesce(email::text, ''),
       coalesce(type::text, ''),
       coalesce(status::text, '')
FROM {users}
WHERE id = ANY ($1::uuid[]) AND company_id = $2::uuid
