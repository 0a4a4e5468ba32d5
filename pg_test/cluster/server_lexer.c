/* Lets the tests ask the server's own lexer where each token starts, and of what class it is. */
#include "postgres.h"

#include "common/keywords.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "parser/scanner.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(server_tokens);

Datum
server_tokens(PG_FUNCTION_ARGS)
{
	core_yy_extra_type extra;
	core_YYSTYPE value;
	YYLTYPE		location;
	StringInfoData out;
	int			token;
	core_yyscan_t scanner = scanner_init(text_to_cstring(PG_GETARG_TEXT_PP(0)), &extra,
										 &ScanKeywords, ScanKeywordTokens);

	extra.escape_string_warning = false;
	initStringInfo(&out);
	while ((token = core_yylex(&value, &location, scanner)) != 0)
		appendStringInfo(&out, "%d:%d ", location, token);
	scanner_finish(scanner);
	PG_RETURN_TEXT_P(cstring_to_text(out.data));
}
