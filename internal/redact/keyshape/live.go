package keyshape

// IsLive reports whether a value holds a key that its issuer marks as one for production:
// Stripe's and Clerk's sk_live_, Mollie's live_, Braintree's access_token$production$, and their kind.
func IsLive(value string) bool { return isLive(value) }

var isLive = matcher(`(?:^|[^\w-])(?:[sr]k_live_\w|(?:[A-Za-z]{1,10}[_-]){1,2}(?:live|prod|production)[_-][\w-]*[A-Za-z0-9]{12}|` +
	`live_\w{20}|access_token\$production\$)`)
