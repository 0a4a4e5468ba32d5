//! The words that the model knows. Names that mean the same to an attacker share one word.
//!
//! Model files depend on the list, so it is frozen, whatever keywords a server version adds.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::token::channel;

macro_rules! words {
    (
        marks { $($(#[$doc:meta])* $mark:ident,)* }
        $($role:ident { $($word:ident $names:literal,)* })*
    ) => {
        channel! {
            pub enum Word { $($(#[$doc])* $mark,)* $($($word,)*)* }
        }

        /// The word that one name gives in each role.
        #[derive(Clone, Copy, Default)]
        pub(crate) struct Meanings {
            $(pub $role: Option<Word>,)*
        }

        static MEANINGS: LazyLock<FxHashMap<&[u8], Meanings>> = LazyLock::new(|| {
            let mut meanings = FxHashMap::<&[u8], Meanings>::default();
            $($(for name in $names.split_ascii_whitespace() {
                meanings.entry(name.as_bytes()).or_default().$role = Some(Word::$word);
            })*)*
            meanings
        });
    };
}

words! {
    marks {
        Padding,
        Start,
        End,
        /// The edges of a literal that is code.
        CodeOpen,
        CodeClose,
        Name,
        /// A name that the statement has used before.
        NameAgain,
        /// A name such as `password`.
        Secret,
        SecretAgain,
        /// A name such as `token`, which may or may not be a credential.
        Sensitive,
        /// A savepoint, cursor or prepared statement.
        Handle,
        Function,
        SystemFunction,
        Catalog,
        InformationSchema,
        /// The guard's own schema, settings or extension.
        Guard,
        /// A function that changes what the guard lets through.
        GuardChange,
        Number,
        String,
        Parameter,
        /// A run of constants in an IN list, an array or a VALUES row.
        Constants,
        /// 0 and 1 in a comparison of constants, as query builders write.
        Zero,
        One,
        /// `''` in a comparison of constants.
        EmptyString,
        Equal,
        NotEqual,
        Ordering,
        /// A comparison whose result is plain from the text.
        AlwaysTrue,
        AlwaysFalse,
        Concatenate,
        Sign,
        Star,
        Divide,
        Match,
        OtherOperator,
        Open,
        Close,
        OpenBracket,
        CloseBracket,
        Comma,
        Cast,
        OtherPunctuation,
        /// Before a condition that reads no column and no parameter.
        AndConstant,
        OrConstant,
    }
    keyword {
        Select "select", From "from", Where "where", And "and", Or "or", Not "not",
        Union "union", Except "except intersect", All "all", Distinct "distinct", As "as",
        Join "join", JoinKind "inner left right full outer cross natural lateral", On "on",
        Using "using", Group "group", Order "order", By "by", Having "having",
        Direction "asc desc nulls", Limit "limit", Offset "offset", Fetch "fetch", For "for",
        In "in", Is "is isnull notnull", Null "null", True "true", False "false",
        Like "like ilike similar", Escape "escape uescape", Between "between", Qualifier "symmetric asymmetric unknown precision varying zone", Exists "exists",
        Any "any some", Array "array", Case "case", When "when", Then "then", Else "else elsif",
        EndKeyword "end", CastKeyword "cast", Collate "collate", Over "over window partition",
        With "with", Recursive "recursive", Insert "insert merge", Into "into", Values "values",
        Default "default", Conflict "conflict", Returning "returning", Update "update",
        Set "set", Reset "reset", Discard "discard", Scope "local session", Delete "delete",
        Create "create", Replace "replace", Alter "alter", Drop "drop", Truncate "truncate",
        Grant "grant revoke reassign", Table "table", Temporary "temp temporary unlogged",
        View "view materialized", Index "index", Routine "function procedure",
        Trigger "trigger rule policy", Extension "extension", Schema "schema",
        Database "database", System "system", Role "role", User "user",
        Superuser "superuser createrole bypassrls authorization", If "if", Cascade "cascade",
        Column "column add rename", Constraint "constraint check primary foreign references unique",
        To "to", Copy "copy", Program "program", Stream "stdin stdout", Do "do", Call "call perform",
        Language "language", Returns "returns return", Raise "raise", Loop "loop while foreach",
        Begin "begin start", Commit "commit abort", Rollback "rollback",
        Savepoint "savepoint release", Declare "declare", Cursor "close move deallocate",
        Prepare "prepare", Execute "execute", Explain "explain",
        Maintenance "analyze analyse vacuum reindex cluster checkpoint refresh lock",
        Notify "listen unlisten notify", Show "show", Load "load", Operator "operator",
        Interval "interval",
        Now "current_date current_time current_timestamp localtime localtimestamp",
        WhoAmI "current_user session_user current_role system_user current_catalog current_schema",
    }
    function {
        Sleep "pg_sleep pg_sleep_for pg_sleep_until sleep",
        Series "generate_series",
        Repeat "repeat",
        Version "version",
        Identity "current_database current_schema current_schemas getpgusername inet_server_addr
            inet_server_port inet_client_addr current_query pg_postmaster_start_time",
        Setting "current_setting",
        SetConfig "set_config",
        File "pg_read_file pg_read_binary_file pg_ls_dir pg_stat_file pg_ls_logdir pg_ls_waldir
            pg_file_write pg_file_unlink pg_file_rename lo_import lo_export",
        LargeObject "lo_get lo_put lo_from_bytea lo_create lo_creat lo_unlink loread lowrite lo_open",
        Signal "pg_terminate_backend pg_cancel_backend pg_reload_conf pg_promote pg_rotate_logfile",
        RunQuery "query_to_xml query_to_xmlschema query_to_xml_and_xmlschema ts_stat ts_rewrite
            crosstab",
        DumpXml "table_to_xml schema_to_xml database_to_xml database_to_xmlschema cursor_to_xml
            table_to_xml_and_xmlschema schema_to_xml_and_xmlschema database_to_xml_and_xmlschema",
        Remote "dblink dblink_exec dblink_connect dblink_connect_u dblink_open dblink_send_query",
        Character "chr",
        CharacterCode "ascii get_byte get_bit",
        Substring "substr substring left right split_part overlay",
        Length "length char_length character_length octet_length bit_length",
        Position "position strpos starts_with regexp_like",
        Recode "encode decode convert_from convert_to to_hex unistr",
        Digest "md5 sha256 sha512 crypt digest",
        Concat "concat concat_ws format",
        TextFunction "lower upper trim btrim ltrim rtrim replace translate reverse lpad rpad initcap
            regexp_replace quote_ident quote_literal",
        Convert "to_number to_date to_timestamp int4 int8 int2 float8 bool",
        Count "count",
        Extreme "min max sum avg",
        Gather "string_agg array_agg json_agg jsonb_agg xmlagg array_to_string row_to_json to_json
            to_jsonb",
        Coalesce "coalesce nullif greatest least",
        Arithmetic "abs floor ceil round mod power sqrt sign div exp ln pi",
        Volatile "random now clock_timestamp",
    }
    relation {
        Credentials "pg_shadow pg_authid pg_user_mapping pg_user_mappings pg_hba_file_rules",
        Roles "pg_user pg_roles pg_group",
        Settings "pg_settings pg_file_settings",
        Listing "pg_tables pg_database pg_stat_user_tables pg_stat_activity pg_largeobject",
        CredentialColumn "passwd rolpassword usename rolname usesuper rolsuper",
        ListingColumn "table_name column_name table_schema schema_name tablename schemaname relname
            datname attname nspname",
    }
    type_name {
        NumericType "int integer int2 int4 int8 smallint bigint numeric decimal float float4 float8
            real double",
        TextType "text varchar char character bpchar name",
        BooleanType "bool boolean",
        ObjectType "regclass regrole regproc regprocedure regtype regnamespace oid",
        OtherType "",
    }
}

pub(crate) fn meanings(name: &[u8]) -> Meanings {
    MEANINGS.get(name).copied().unwrap_or_default()
}

/// PostgreSQL 18's stable and immutable functions that SQL can call, and syntax that looks like a
/// call. Those that report on the server or its objects are left out, as most named `pg_*` do.
static BUILT_IN: LazyLock<FxHashSet<&[u8]>> = LazyLock::new(|| {
    include_str!("built_in_functions.txt").split_ascii_whitespace().map(str::as_bytes).collect()
});

/// Whether the server itself computes this function from its arguments, under any qualifier.
pub(crate) fn is_built_in(spelling: &[u8]) -> bool {
    BUILT_IN.contains(&spelling[memchr::memrchr(b'.', spelling).map_or(0, |dot| dot + 1)..])
}

/// Whether the parts of a name suggest that it holds a credential.
pub(crate) fn sensitivity(name: &[u8]) -> Option<Word> {
    let mut found = None;
    let mut previous: &[u8] = b"";
    for part in name.split(|&byte| byte == b'_') {
        found = match (previous, part) {
            (
                _,
                b"password" | b"passwd" | b"pass" | b"pwd" | b"pw" | b"passhash" | b"passwordhash",
            )
            | (_, b"passwords" | b"secret" | b"secrets" | b"apikey" | b"ssn" | b"cvv" | b"iban")
            | (b"api" | b"private", b"key" | b"keys")
            | (b"credit", b"card" | b"cards")
            | (b"card" | b"cc", b"number" | b"no" | b"num") => Some(Word::Secret),
            (
                _,
                b"token" | b"tokens" | b"hash" | b"salt" | b"credential" | b"credentials" | b"pin",
            ) => found.or(Some(Word::Sensitive)),
            // These describe a credential without being it.
            (_, b"id" | b"at" | b"on" | b"type" | b"count" | b"name" | b"date" | b"rate") => None,
            _ => found,
        };
        previous = part;
    }
    found
}

/// The operator's word and its spelling in a shape.
pub(crate) fn operator(symbol: &[u8]) -> (Word, &[u8]) {
    let word = match symbol {
        b"=" => Word::Equal,
        b"<>" | b"!=" => return (Word::NotEqual, b"<>"),
        // A bare question mark stands for a literal.
        b"?" => return (Word::OtherOperator, b"operator(?)"),
        b"<" | b">" | b"<=" | b">=" => Word::Ordering,
        b"||" => Word::Concatenate,
        b"+" | b"-" => Word::Sign,
        b"*" => Word::Star,
        b"/" | b"%" => Word::Divide,
        b"~" | b"~*" | b"!~" | b"!~*" | b"~~" | b"~~*" | b"!~~" | b"!~~*" | b"^@" => Word::Match,
        _ => Word::OtherOperator,
    };
    (word, symbol)
}

/// Builds the look-up tables now, so that forked processes share them.
pub fn prepare_vocabulary() {
    LazyLock::force(&MEANINGS);
    LazyLock::force(&BUILT_IN);
}

impl Word {
    pub(crate) fn is_literal(self) -> bool {
        matches!(self, Self::Number | Self::String)
    }

    /// A literal, a list of them, or a parameter.
    pub(crate) fn is_value(self) -> bool {
        (Self::Number..=Self::EmptyString).contains(&self)
    }

    /// Whether it can name a table or a column, as the keywords of utility statements can.
    pub(crate) fn may_be_name(self) -> bool {
        use Word::*;
        self.is_name()
            || matches!(self, Conflict | Reset | Discard | Scope | Replace)
            || ((Temporary..=Load).contains(&self) && !matches!(self, User | To | Do | If))
    }

    pub fn is_name(self) -> bool {
        use Word::*;
        matches!(
            self,
            Name | NameAgain | Secret | SecretAgain | Sensitive | CredentialColumn | ListingColumn
        )
    }

    /// Whether it may stand for a value that the text does not fix. Most keywords can name a column.
    pub(crate) fn is_variable(self) -> bool {
        use Word::*;
        let is_fixed = (Number..=OrConstant).contains(&self) && self != Parameter;
        let is_grammar = matches!(
            self,
            Select
                | From
                | Not
                | In
                | Is
                | Null
                | True
                | False
                | Like
                | Escape
                | Between
                | Qualifier
        ) || matches!(
            self,
            Exists
                | Any
                | All
                | Array
                | Case
                | When
                | Else
                | CastKeyword
                | Collate
                | As
                | Distinct
                | For
        ) || matches!(self, Values | Interval | Operator | Now | WhoAmI);
        !(is_fixed || is_grammar || self.is_function() || self.is_type())
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::Ordering)
    }

    pub fn is_operator(self) -> bool {
        (Self::Equal..=Self::OtherOperator).contains(&self)
    }

    /// Whether its spelling comes from a fixed list, and so can hold nothing of the user's.
    pub fn is_syntax(self) -> bool {
        (Self::Open..=Self::Cast).contains(&self)
            || (Self::Select..=Self::WhoAmI).contains(&self)
            || self == Self::End
    }

    pub fn is_type(self) -> bool {
        self >= Self::NumericType
    }

    pub fn is_function(self) -> bool {
        matches!(self, Self::Function | Self::SystemFunction)
            || (Self::Sleep..=Self::Volatile).contains(&self)
    }

    pub fn is_catalog(self) -> bool {
        matches!(self, Self::Catalog | Self::InformationSchema | Self::SystemFunction | Self::Guard)
            || (Self::Credentials..=Self::Listing).contains(&self)
    }

    /// Whether an operand comes next, so that a sign belongs to a number and a bracket only groups.
    pub(crate) fn expects_operand(self) -> bool {
        use Word::*;
        self.is_operator()
            || matches!(self, Open | OpenBracket | Comma | Select | Where | And | Or | Not | Having)
            || matches!(self, When | Then | Else | Like | Between | Limit | Offset | By | Default)
    }
}
