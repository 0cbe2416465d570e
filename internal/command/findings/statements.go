package findings

import (
	"regexp"
	"strings"

	"keygrant/internal/lazy"
)

// statements match what destroys data or locks people out, in SQL, in MongoDB's shell and in a line of code.
// The warning quotes the groups of the pattern.
var statements = []struct {
	// keyword is in every match. Checking it first avoids running the pattern on most texts.
	keyword string
	pattern func() *regexp.Regexp
}{
	{"drop", sql(`\b(drop) (table|database|schema|index|view|materialized|column|role|user|owned|extension|function|procedure|type)\b`)},
	{"drop", sql(`\b(drop) (sequence|trigger|constraint|keyspace|policy|partition|domain|foreign|publication|subscription|tablespace)\b`)},
	{"drop", sql(`\balter table\b[^;]*\s(drop) (?:if exists )?` + sqlName + `\s*(?:[;,]|$|cascade)`)},
	{"delete", sql(`\b(delete) (from)\b`)},
	{"delete", sql(`(?:^|;)\s*(delete) [\w.,]+ (from) \w+ (?:\w+ )?(?:inner |left )?join\b`)},
	{"delete", sql(`\bmatched\b[^;]*\bthen (delete)\b`)},
	{"truncate", sql(`(?:^|;|\*/|\bbegin\b)\s*(truncate) ` + sqlName)},
	{"truncate", sql(`\b(truncate) table\b`)},
	{"replace", sql(`\bcreate or (replace) (table)\b`)},
	{"alter", sql(`\b(alter) (role|user|login)\b[^;]*\b(password|identified|nologin|rename)\b`)},
	{"alter", sql(`\b(alter) (system)\b`)},
	{"password", sql(`(?:^|;)\s*(set) (password)\b`)},
	{"password", sql(`(?:^|\s)(\\password)\b`)},
	{"revoke", sql(`\b(revoke) (?:all|select|insert|update|delete|connect|usage|create|execute)\b[^;]*\bfrom\b`)},
	{".drop", sql(`\.(drop|dropDatabase|dropCollection|dropIndex|dropIndexes|dropUser|dropAllUsers|drop_all)\(`)},
	{".delete", sql(`\.(deleteMany|delete_many|delete_all)\b`)},
	{".destroy_all", sql(`\.(destroy_all)\b`)},
	{".flush", sql(`\.(flushall|flushdb)\(`)},
	{"({", sql(`\.(remove|updateMany)\(\{\s*\}`)},
	{"password", sql(`\.(changeUserPassword)\(`)},
	{"delete", sql(`\.objects\b.*\.(delete)\(`)},
	{"delete", sql(`(?:\bmethod["']?\s*[:=]\s*["']|\b(?:requests|httpx|axios)\.)(delete)\b`)},
}

const sqlName = "[\\w\"`\\[\\].${}…:]+"

// sql compiles a pattern in which a space matches any white space and comments.
// A comment ends at the start of another, which keeps the search linear in a long text.
func sql(pattern string) func() *regexp.Regexp {
	return lazy.Regexp(`(?im)` + strings.ReplaceAll(pattern, " ", `(?:\s|/\*[^*]*\*/|--[^-\n]*\n)+`))
}

var (
	// update matches up to the first value that an UPDATE sets.
	update = sql(`\bupdate (?:[^\s;]+ ){1,12}?set (?:` + sqlName + `|\([^()]*\))\s*=`)
	// sqlToken matches the tokens that decide whether a WHERE belongs to the statement: quotes, comments, brackets and semicolons.
	sqlToken = lazy.Regexp(`(?is)'[^']*'?|"[^"]*"?|\$\$.*?(?:\$\$|$)|--[^\n]*|/\*.*?(?:\*/|$)|[();]|\bwhere\b`)
	// alwaysTrue matches a condition that every row meets.
	alwaysTrue = lazy.Regexp(`(?i)^\s*(?:true|1|1\s*=\s*1)\s*(?:[;"']|$)`)
	// commentLine matches a line that is only a comment.
	// It skips a line with a character that could end an earlier string or comment.
	commentLine = lazy.Regexp("(?m)^[ \t]*--[ \t][^'\"`$*\r\n]*$")
)

// destructiveStatement returns the words of one destructive statement in a text, or "".
func destructiveStatement(text string) string {
	if strings.Contains(text, "--") {
		text = commentLine().ReplaceAllString(text, "")
	}
	lower := strings.ToLower(text)
	for _, statement := range statements {
		if !strings.Contains(lower, statement.keyword) {
			continue
		}
		if match := statement.pattern().FindStringSubmatch(text); match != nil {
			return strings.Join(match[1:], " ")
		}
	}
	if strings.Contains(lower, "update") && updatesEveryRow(text) {
		return "UPDATE with no WHERE"
	}
	return ""
}

func updatesEveryRow(text string) bool {
	for {
		at := update().FindStringIndex(text)
		if at == nil {
			return false
		}
		start := strings.ToLower(text[at[0]:at[1]])
		text = text[at[1]:]
		if words := strings.Fields(start); words[1] == "set" { // part of an upsert
			continue
		}
		condition, found := afterWhere(text)
		if !found || alwaysTrue().MatchString(condition) {
			return true
		}
		text = condition
	}
}

// afterWhere returns the text after the WHERE of the current statement. text starts inside that statement.
func afterWhere(text string) (rest string, found bool) {
	for depth := 0; depth >= 0; {
		at := sqlToken().FindStringIndex(text)
		if at == nil {
			break
		}
		token := text[at[0]:at[1]]
		text = text[at[1]:]
		switch {
		case token == ";":
			return "", false
		case token == "(":
			depth++
		case token == ")":
			depth--
		case depth == 0 && strings.EqualFold(token, "where"):
			return text, true
		}
	}
	return "", false
}
