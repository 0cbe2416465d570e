# Sends $API_KEY with the client that the first argument names.
require 'net/http'

url = URI(ARGV[0] == 'own-ca' ? 'https://api.stripe.com/v1/balance' : 'https://api.openai.com/v1/models')
headers = { 'Authorization' => "Bearer #{ENV.fetch('API_KEY')}" }

case ARGV[0]
when 'net-http'
  Net::HTTP.get_response(url, headers).value
when 'faraday'
  require 'faraday'
  Faraday.get(url, nil, headers)
when 'own-ca' # as Stripe's SDK does: no proxy, and one file of roots
  Net::HTTP.start(url.host, url.port, nil, use_ssl: true, ca_file: ENV.fetch('TEST_CA')) { |http| http.get(url.path, headers).value }
end
