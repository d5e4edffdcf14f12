openapi: 3.0.3
info:
  title: usersync people search
  version: "1"
  description: Finds the active users of a company by name, phone or email.
paths:
  /v1/companies/{companyId}/users:
    get:
      operationId: searchCompanyUsers
      summary: Search or list a company's Active and Invited users
      description: >
        Needs the permission identity.users.view, for this company or for the platform.
        Equals come in the order of userId. The names of parameters are read in any letter case.
      security:
        - bearer: []
      parameters:
        - name: companyId
          in: path
          required: true
          schema: {type: string, format: uuid}
        - &searchTerm
          name: searchTerm
          in: query
          description: >
            Any mix of name, phone and email, typed or pasted, of up to 120 words. It is plain text, with no query syntax.
            Left out or empty, it lists the users.
          schema: {type: string, maxLength: 1000}
          example: Щукина Ю
        - &type
          name: type
          in: query
          description: Only users of any of these types, in any letter case.
          schema: {type: array, maxItems: 20, items: {type: string, maxLength: 64}}
          example: [Agent, Partner]
        - &status
          name: status
          in: query
          description: Only users in any of these statuses, in any letter case. Blocked and Archived find nobody.
          schema: {type: array, items: {type: string, enum: [Invited, Active, Blocked, Archived]}}
        - &sort
          name: sort
          in: query
          description: name is by surname, first name and middle name in Russian alphabetical order, for up to 50,000 users.
          schema: {type: string, enum: [score, name], default: score}
        - &limit
          name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: 100, default: 20}
        - &cursor
          name: cursor
          in: query
          description: The nextCursor of the previous page, with the same term, filters and order.
          schema: {type: string}
      responses: &answers
        "200":
          description: One page, empty if the term fits nobody.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
        "400":
          description: A parameter is unknown, wrong or past its limit.
          content: &problem
            application/json:
              schema: {$ref: "#/components/schemas/Problem"}
        "401":
          description: The token is missing, expired or not to be trusted.
          headers:
            WWW-Authenticate: {required: true, schema: {type: string}}
          content: *problem
        "403":
          description: The caller may not search here.
          content: *problem
        "429":
          description: Too many searches are under way.
          headers:
            Retry-After: {required: true, schema: {type: integer}}
          content: *problem
        "503":
          description: The search engine, the identity database or the signing keys are unavailable.
          headers:
            Retry-After: {required: true, schema: {type: integer}}
          content: *problem
  /v1/users:
    get:
      operationId: searchAllUsers
      summary: Search or list the Active and Invited users of every company
      description: Needs the permission identity.users.view, for the platform. Each item has its companyId.
      security:
        - bearer: []
      parameters: [*searchTerm, *type, *status, *sort, *limit, *cursor]
      responses: *answers
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      responses:
        "200":
          description: The description of the API.
          content:
            application/yaml: {}
components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: >
        Claims: exp, permissions (a list or a string), access_scope (Organization or Platform) and company_id, unless the service is given other names.
        iss and aud are checked where the service is configured with them.
  schemas:
    Page:
      type: object
      additionalProperties: false
      required: [items, total, nextCursor]
      properties:
        items:
          type: array
          items: {$ref: "#/components/schemas/User"}
        total:
          type: integer
          description: How many users fit, on all pages. While the index lags, it may count users whom a later page drops.
        nextCursor:
          type: string
          nullable: true
          description: Null on the last page, and only there. A short page may still have a next one.
    User:
      type: object
      additionalProperties: false
      required: [userId, score, firstName, middleName, lastName, phoneNumber, email, type, status, stale, guess, matched]
      properties:
        userId: {type: string, format: uuid}
        companyId: {type: string, format: uuid, description: Only from /v1/users.}
        score: {type: number, description: "100 or a little more for an exact match, less for a guess, 0 in a listing."}
        firstName: {type: string, example: Юлия}
        middleName: {type: string, nullable: true}
        lastName: {type: string, example: Щукина}
        phoneNumber: {type: string, nullable: true, description: Masked without identity.users.manage., example: "+7***4567"}
        email: {type: string, nullable: true, description: Masked without identity.users.manage., example: "y***@example.com"}
        type: {type: string, example: Agent}
        status: {type: string, enum: [Invited, Active]}
        stale:
          type: boolean
          description: The index matched an older version of this user. The fields shown are current.
        guess:
          type: boolean
          description: The match needed a typo or a dropped word, or does not hold for the user's current values.
        matched:
          type: array
          items: {$ref: "#/components/schemas/Match"}
    Match:
      type: object
      additionalProperties: false
      required: [field]
      properties:
        field: {type: string, enum: [lastName, firstName, middleName, phoneNumber, email]}
        ranges:
          type: array
          description: Where in the value, in UTF-16 units. Left out for a masked value.
          items:
            type: object
            additionalProperties: false
            required: [start, end]
            properties:
              start: {type: integer, minimum: 0}
              end: {type: integer, description: Past the last unit.}
    Problem:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error:
          type: object
          additionalProperties: false
          required: [code, message]
          properties:
            message: {type: string}
            code:
              type: string
              enum:
                - invalid_query
                - invalid_company_id
                - invalid_search_term
                - search_term_too_long
                - too_many_words
                - invalid_limit
                - invalid_type
                - invalid_status
                - invalid_sort
                - too_many_to_sort
                - invalid_cursor
                - missing_token
                - invalid_token
                - token_expired
                - unknown_access_scope
                - no_company
                - missing_permission
                - other_company
                - platform_only
                - too_many_searches
                - search_engine_unavailable
                - identity_database_unavailable
                - signing_keys_unavailable
