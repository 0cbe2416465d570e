<?php
// Sends $API_KEY with the client that the first argument names.
$url = $argv[1] === 'own-ca' ? 'https://api.stripe.com/v1/balance' : 'https://api.openai.com/v1/models';
$credential = 'Bearer ' . getenv('API_KEY');

if ($argv[1] === 'guzzle') {
    require 'GuzzleHttp/autoload.php';
    (new GuzzleHttp\Client())->get($url, ['headers' => ['Authorization' => $credential]]);
    exit;
}
$curl = curl_init($url);
curl_setopt($curl, CURLOPT_HTTPHEADER, ["Authorization: $credential"]);
if ($argv[1] === 'own-ca') { // as Stripe's SDK does
    curl_setopt($curl, CURLOPT_CAINFO, getenv('TEST_CA'));
}
if (!curl_exec($curl)) {
    throw new Exception(curl_error($curl));
}
