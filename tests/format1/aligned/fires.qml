<qgis version="3.22.0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" classificationMin="0.5" classificationMax="49.5" band="7" opacity="1" alphaBand="-1">
      <minMaxOrigin>
        <limits>None</limits>
      </minMaxOrigin>
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" clip="0" minimumValue="0.5" maximumValue="49.5">
          <item value="0.5" color="#e8e8e8" alpha="255" label="No fires" />
          <item value="1.5" color="#fcc768" alpha="255" label="1" />
          <item value="4.5" color="#f49143" alpha="255" label="2 to 4" />
          <item value="9.5" color="#dd583e" alpha="255" label="5 to 9" />
          <item value="19.5" color="#af2d50" alpha="255" label="10 to 19" />
          <item value="49.5" color="#6e1859" alpha="255" label="20 to 49" />
          <item value="inf" color="#2b0b3f" alpha="255" label="50 or more" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
  <resourceMetadata>
    <title>Fires recorded</title>
  </resourceMetadata>
</qgis>
