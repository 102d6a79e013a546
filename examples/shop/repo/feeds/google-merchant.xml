<?xml version="1.0" encoding="UTF-8"?>
<!-- Google fetches this file every night. An item's id must never change. -->
<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0">
  <channel>
    <title>Northpeak Outfitters</title>
    <link>https://northpeak.example</link>
    <description>Gear for day hikes</description>
    <item>
      <g:id>RIDGE-28</g:id>
      <g:title>Ridgeline 28 Daypack</g:title>
      <g:link>https://northpeak.example/products/ridgeline-28-daypack</g:link>
      <g:price>89.00 USD</g:price>
      <g:availability>in_stock</g:availability>
      <g:condition>new</g:condition>
    </item>
    <item>
      <g:id>BASIN-750</g:id>
      <g:title>Basin Steel Bottle</g:title>
      <g:link>https://northpeak.example/products/basin-steel-bottle</g:link>
      <g:price>24.00 USD</g:price>
      <g:availability>in_stock</g:availability>
      <g:condition>new</g:condition>
    </item>
    <item>
      <g:id>EMBER-300</g:id>
      <g:title>Ember Headlamp</g:title>
      <g:link>https://northpeak.example/products/ember-headlamp</g:link>
      <g:price>39.00 USD</g:price>
      <g:availability>in_stock</g:availability>
      <g:condition>new</g:condition>
    </item>
  </channel>
</rss>
