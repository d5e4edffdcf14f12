-- The host's tables as EF Core names them, with integer enums, columns that must move
-- with each write, and row-level security that a platform-wide session is let past.
create schema identity;
create table identity."Users" (
    "Id" uuid primary key, "CompanyId" uuid,
    "Name_FirstName" varchar(128) not null, "Name_MiddleName" varchar(128), "Name_LastName" varchar(128) not null,
    "PhoneNumber" varchar(16) not null, "Email" varchar(320),
    "Type" integer not null, "Status" integer not null, "Version" bigint not null, "UpdatedAt" timestamptz not null
);
create table identity.outbox (id uuid primary key, aggregatetype text not null, aggregateid text not null, type text not null, payload json);

create schema crm;
create table crm."Clients" (
    "Id" uuid primary key, "TenantId" uuid not null, "InvestorUserId" uuid,
    "FirstName" varchar(128) not null, "MiddleName" varchar(128), "LastName" varchar(128) not null,
    "PhoneNumber" varchar(16) not null, "Email" varchar(320),
    "RowVersion" integer not null, "UpdatedBy" text not null, "UpdatedAt" timestamptz not null, "DeletedAt" timestamptz
);
create unique index on crm."Clients" ("TenantId", "PhoneNumber") where "DeletedAt" is null;
create table crm."ClientSearchDocuments" (
    "ClientId" uuid primary key, "TenantId" uuid not null, "FullName" text not null, "PhoneDigits" text not null, "Email" text,
    "SearchVector" tsvector not null, "IndexedAt" timestamptz not null
);

alter table identity."Users" enable row level security;
alter table crm."Clients" enable row level security;
alter table crm."ClientSearchDocuments" enable row level security;
create policy company_isolation on identity."Users"
    using ("CompanyId"::text = current_setting('app.company', true) or current_setting('app.scope', true) = 'platform');
create policy tenant_isolation on crm."Clients"
    using ("TenantId"::text = current_setting('app.tenant', true) or current_setting('app.scope', true) = 'platform');
create policy tenant_isolation on crm."ClientSearchDocuments"
    using ("TenantId"::text = current_setting('app.tenant', true) or current_setting('app.scope', true) = 'platform');
