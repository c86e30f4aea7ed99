<qgis version="3.22.0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" classificationMin="0.0" classificationMax="30.0" band="1" opacity="1" alphaBand="-1">
      <minMaxOrigin>
        <limits>None</limits>
      </minMaxOrigin>
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" clip="0" minimumValue="0.0" maximumValue="30.0">
          <item value="0.0" color="#440154" alpha="255" label="Up to 0" />
          <item value="5.0" color="#3f2f73" alpha="255" label="0 to 5" />
          <item value="10.0" color="#375b8b" alpha="255" label="5 to 10" />
          <item value="15.0" color="#287f8c" alpha="255" label="10 to 15" />
          <item value="20.0" color="#32a180" alpha="255" label="15 to 20" />
          <item value="25.0" color="#55c168" alpha="255" label="20 to 25" />
          <item value="30.0" color="#a2d648" alpha="255" label="25 to 30" />
          <item value="inf" color="#fde725" alpha="255" label="Over 30" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
  <resourceMetadata>
    <title>tavg</title>
  </resourceMetadata>
</qgis>
