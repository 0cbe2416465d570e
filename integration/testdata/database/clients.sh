# Makes a test database's URL as projects do, and has each client open it.
set -e
case $DB in
*\?*) url=$(echo "$DB" | sed 's,/shop?,/shop_test?,') ;;
*) url=${DB}_test ;;
esac
echo "$DB" | sed 's/.*@//' > seen
psql "$url" -Atc "select 'psql ' || current_database()"
node --no-warnings "$CLIENTS/client.js" "$url"
GODEBUG=netdns=go ./pgx "$url"
/usr/bin/python3 "$CLIENTS/clients.py" "$url"
