<qgis version="3.22.0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" classificationMin="20.0" classificationMax="120.0" band="1" opacity="1" alphaBand="-1">
      <minMaxOrigin>
        <limits>None</limits>
      </minMaxOrigin>
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" clip="0" minimumValue="20.0" maximumValue="120.0">
          <item value="20.0" color="#440154" alpha="255" label="Up to 20" />
          <item value="40.0" color="#3e3779" alpha="255" label="20 to 40" />
          <item value="60.0" color="#32678b" alpha="255" label="40 to 60" />
          <item value="80.0" color="#21918c" alpha="255" label="60 to 80" />
          <item value="100.0" color="#4ab670" alpha="255" label="80 to 100" />
          <item value="120.0" color="#93d34e" alpha="255" label="100 to 120" />
          <item value="inf" color="#fde725" alpha="255" label="Over 120" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
  <resourceMetadata>
    <title>prec</title>
  </resourceMetadata>
</qgis>
